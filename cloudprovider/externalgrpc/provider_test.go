package externalgrpc

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
)

func node(id string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: id}, Spec: corev1.NodeSpec{ProviderID: id}}
}

func TestBadConfigNamesItsFault(t *testing.T) {
	const address = "address: 127.0.0.1:1\n"
	for content, want := range map[string]string{
		"":                           "not host:port",
		address + "crt: a":           `unknown field "crt"`,
		address + "cacert: a":        "needs all of cert, key and cacert",
		address + "grpc_timeout: 0s": "must be positive",
		address + "cert: absent.pem\nkey: b\ncacert: c": "absent.pem",
	} {
		if _, err := New(configFile(t, content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", content, err, want)
		}
	}
}

func TestSteadyLoopMakesNoCallPerNode(t *testing.T) {
	s := startServer(t)
	var ids []string
	for i := range 100 {
		ids = append(ids, fmt.Sprint("machine-", i))
	}
	s.listInstances(t, ids[:90]...)
	s.reply("NodeGroupForNode", nil)
	loop := func() {
		s.refresh(t)
		for i, id := range ids {
			g, err := s.provider.NodeGroupForNode(t.Context(), node(id))
			if err != nil || (g != nil) != (i < 90) {
				t.Fatalf("%s is in %v, %v", id, g, err)
			}
		}
	}
	for range 3 {
		loop()
	}
	if asked, listed := len(s.received("NodeGroupForNode")), len(s.received("NodeGroupNodes")); asked != 10 || listed != 3 {
		t.Errorf("three loops asked about %d nodes and listed %d times, want the 10 unlisted nodes and 3", asked, listed)
	}
	s.clock.SetTime(s.clock.Now().Add(time.Hour))
	loop()
	if asked := len(s.received("NodeGroupForNode")); asked != 20 {
		t.Errorf("%d questions after an hour, want the 10 to be asked again", asked)
	}
}

func TestServerHasTheLastWordOnAnUnlistedNode(t *testing.T) {
	s := startServer(t)
	s.listInstances(t, "spelt-another-way")
	s.reply("NodeGroupForNode", field(1, field(1, []byte("web"))))
	if g, err := s.provider.NodeGroupForNode(t.Context(), node("machine")); err != nil || g == nil || g.Id() != "web" {
		t.Errorf("got %v, %v; want web", g, err)
	}
}

func TestOutageCostsOneCallAndUnmanagesNoNode(t *testing.T) {
	s := startServer(t)
	s.listInstances(t)
	s.fail("NodeGroupForNode", codes.Unavailable)
	for i := range 5 {
		if _, err := s.provider.NodeGroupForNode(t.Context(), node(fmt.Sprint(i))); err == nil {
			t.Error("a node passed for unmanaged during an outage")
		}
	}
	if asked := len(s.received("NodeGroupForNode")); asked != 1 {
		t.Errorf("asked %d times, want 1", asked)
	}
}

func TestFailedListIsNotAnEmptyOne(t *testing.T) {
	s := startServer(t)
	s.fail("NodeGroups", codes.Internal)
	if _, err := s.provider.NodeGroups(t.Context()); err == nil || !strings.Contains(err.Error(), "the server's own words") {
		t.Errorf("got %v, want the server's error", err)
	}
}

func TestCapacityErrorsKeepTheirKind(t *testing.T) {
	s := startServer(t)
	s.fail("NodeGroupIncreaseSize", codes.ResourceExhausted)
	s.reply("NodeGroupNodes", field(1, field(1, []byte("i-1")),
		field(2, number(1, 2), field(2, field(1, []byte("Quota")), field(2, []byte("no more")), number(3, 1)))))
	g := s.refresh(t)
	if launch, ok := errors.AsType[*cloudprovider.LaunchError](g.IncreaseSize(t.Context(), 1)); !ok || !launch.OutOfResources {
		t.Errorf("the refused order gave %v, want a stock-out", launch)
	}
	instances, err := g.Nodes(t.Context())
	must(t, err)
	want := []cloudprovider.Instance{{ID: "i-1", State: cloudprovider.InstanceCreating,
		Error: &cloudprovider.LaunchError{Code: "Quota", Message: "no more", OutOfResources: true}}}
	if diff := cmp.Diff(want, instances); diff != "" {
		t.Error(diff)
	}
}

func TestNodeIsDeletedOnceThoughTheServerStillListsIt(t *testing.T) {
	s := startServer(t)
	s.listInstances(t, "machine")
	s.reply("NodeGroupDeleteNodes", nil)
	doomed := node("machine")
	doomed.UID = "uid"
	for range 2 {
		must(t, s.refresh(t).DeleteNodes(t.Context(), []*corev1.Node{doomed}))
	}
	if sent := len(s.received("NodeGroupDeleteNodes")); sent != 1 {
		t.Errorf("sent %d deletions, want 1", sent)
	}
}

func TestCleanupLeavesASharedServerRunning(t *testing.T) {
	s := startServer(t)
	s.refresh(t)
	must(t, s.provider.Cleanup(t.Context()))
	if len(s.received("Cleanup")) != 0 {
		t.Error("the server was told to shut down")
	}
}
