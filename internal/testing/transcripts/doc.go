// Package transcripts holds only tests, of what the planner does over several loops.
//
// A transcript in testdata is a list of commands, each followed by its indented
// output. `go test -update` rewrites the output. The commands that change the
// cluster and the cloud are in world_test.go, and those of the controller are in
// driver_test.go.
package transcripts
