// Package protos holds the externalgrpc protocol and its generated stubs, for
// Tandem's client and for anyone who writes a server.
package protos

// Needs protoc, protoc-gen-go and protoc-gen-go-grpc on PATH.
//go:generate protoc -I ../../.. --go_out=../../.. --go_opt=paths=source_relative --go-grpc_out=../../.. --go-grpc_opt=paths=source_relative cloudprovider/externalgrpc/protos/externalgrpc.proto
