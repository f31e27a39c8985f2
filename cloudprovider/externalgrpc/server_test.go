package externalgrpc

import (
	"net"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
)

// server answers in raw bytes, so that tests can spell out the field numbers
// instead of trusting the .proto file that they check.
type server struct {
	mu      sync.Mutex
	replies map[string][]byte
	// answers, where set, work a reply out from the request.
	answers  map[string]func(request []byte) []byte
	failures map[string]error
	requests map[string][][]byte

	clock    *clocktesting.FakePassiveClock
	provider *provider
}

func startServer(t *testing.T) *server {
	t.Helper()
	s := &server{
		replies:  map[string][]byte{"Refresh": nil, "NodeGroups": field(1, field(1, []byte("web")), number(3, 500))},
		failures: map[string]error{}, requests: map[string][][]byte{},
		clock: clocktesting.NewFakePassiveClock(time.Unix(0, 0)),
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	grpcServer := grpc.NewServer(grpc.UnknownServiceHandler(s.handle))
	go func() { _ = grpcServer.Serve(listener) }()
	t.Cleanup(grpcServer.Stop)
	s.provider, err = dial(configFile(t, "grpc_timeout: 1m\naddress: "+listener.Addr().String()), s.clock)
	must(t, err)
	t.Cleanup(func() { must(t, s.provider.Cleanup(t.Context())) })
	return s
}

func (s *server) handle(_ any, stream grpc.ServerStream) error {
	fullName, _ := grpc.MethodFromServerStream(stream)
	service, method := path.Split(fullName)
	var request, reply emptypb.Empty
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests[method] = append(s.requests[method], request.ProtoReflect().GetUnknown())
	if err := s.failures[method]; err != nil {
		return err
	}
	encoded, ok := s.replies[method]
	if answer := s.answers[method]; answer != nil {
		encoded, ok = answer(request.ProtoReflect().GetUnknown()), true
	}
	if !ok || service != "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/" {
		return status.Error(codes.Unimplemented, fullName)
	}
	reply.ProtoReflect().SetUnknown(encoded)
	return stream.SendMsg(&reply)
}

func (s *server) reply(method string, encoded []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies[method] = encoded
}

func (s *server) fail(method string, code codes.Code) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures[method] = status.Error(code, "the server's own words")
}

func (s *server) received(method string) [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[method]
}

// refresh starts a loop and returns the one group.
func (s *server) refresh(t *testing.T) *group {
	t.Helper()
	must(t, s.provider.Refresh(t.Context()))
	return s.provider.view.Load().groups[0]
}

func (s *server) listInstances(t *testing.T, ids ...string) {
	t.Helper()
	var reply protos.NodeGroupNodesResponse
	for _, id := range ids {
		reply.Instances = append(reply.Instances, &protos.Instance{Id: id})
	}
	encoded, err := proto.Marshal(&reply)
	must(t, err)
	s.reply("NodeGroupNodes", encoded)
}

func field(n protowire.Number, parts ...[]byte) []byte {
	var content []byte
	for _, part := range parts {
		content = append(content, part...)
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, n, protowire.BytesType), content)
}

func number(n protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, n, protowire.VarintType), value)
}

func configFile(t *testing.T, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "cloud.yaml")
	must(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
