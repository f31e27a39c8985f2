package expander

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

// protocol lets the protobuf library read what wire.go writes. A map is a list of entries on the wire.
const protocol = `name: "expander.proto" package: "grpcplugin" syntax: "proto3"
message_type { name: "Request"
  field { name: "options" number: 1 label: LABEL_REPEATED type_name: "Option" }
  field { name: "nodeMap" number: 2 label: LABEL_REPEATED type_name: "Entry" }
  field { name: "nodeBytesMap" number: 3 label: LABEL_REPEATED type_name: "Entry" } }
message_type { name: "Response" field { name: "options" number: 1 label: LABEL_REPEATED type_name: "Option" } }
message_type { name: "Option"
  field { name: "nodeGroupId" number: 1 type: TYPE_STRING }
  field { name: "nodeCount" number: 2 type: TYPE_INT32 }
  field { name: "debug" number: 3 type: TYPE_STRING }
  field { name: "pod" number: 4 label: LABEL_REPEATED type: TYPE_BYTES }
  field { name: "podBytes" number: 5 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Entry" field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type: TYPE_BYTES } }`

// offer is an option as a server reads it.
type offer struct {
	Group                  string
	Nodes, Pods, OlderPods int
	PodCPU, NodeCPU        string
	OlderNode              bool
}

type server struct {
	mu    sync.Mutex
	calls [][]offer
}

func get(m protoreflect.Message, name protoreflect.Name) protoreflect.Value {
	return m.Get(m.Descriptor().Fields().ByName(name))
}

func read(t *testing.T, request protoreflect.Message) (offers []offer) {
	nodes := func(name protoreflect.Name) map[string][]byte {
		byGroup, entries := map[string][]byte{}, get(request, name).List()
		for i := range entries.Len() {
			byGroup[get(entries.Get(i).Message(), "key").String()] = get(entries.Get(i).Message(), "value").Bytes()
		}
		return byGroup
	}
	options := get(request, "options").List()
	for i := range options.Len() {
		option := options.Get(i).Message()
		group, pods := get(option, "nodeGroupId").String(), get(option, "podBytes").List()
		var node corev1.Node
		var pod corev1.Pod
		if err := errors.Join(node.Unmarshal(nodes("nodeBytesMap")[group]), pod.Unmarshal(pods.Get(0).Bytes())); err != nil {
			t.Error(err)
		}
		offers = append(offers, offer{
			Group: group, Nodes: int(get(option, "nodeCount").Int()), Pods: pods.Len(), OlderPods: get(option, "pod").List().Len(),
			PodCPU: pod.Spec.Containers[0].Resources.Requests.Cpu().String(), NodeCPU: node.Status.Allocatable.Cpu().String(), OlderNode: nodes("nodeMap")[group] != nil,
		})
	}
	return offers
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type chooser func(ctx context.Context, offered []string) ([]string, error)

func serve(t *testing.T, choose chooser) (*server, Config) {
	var description descriptorpb.FileDescriptorProto
	must(t, prototext.Unmarshal([]byte(protocol), &description))
	file, err := protodesc.NewFile(&description, nil)
	must(t, err)
	s := &server{}
	handle := func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request, reply := dynamicpb.NewMessage(file.Messages().ByName("Request")), dynamicpb.NewMessage(file.Messages().ByName("Response"))
		if err := decode(request); err != nil {
			return nil, err
		}
		offers := read(t, request)
		s.mu.Lock()
		s.calls = append(s.calls, offers)
		s.mu.Unlock()
		var offered []string
		for _, o := range offers {
			offered = append(offered, o.Group)
		}
		chosen, err := choose(ctx, offered)
		for _, group := range chosen {
			option := reply.Mutable(reply.Descriptor().Fields().ByName("options")).List().AppendMutable().Message()
			option.Set(option.Descriptor().Fields().ByName("nodeGroupId"), protoreflect.ValueOfString(group))
			option.Set(option.Descriptor().Fields().ByName("nodeCount"), protoreflect.ValueOfInt32(99))
		}
		return reply, err
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must(t, err)
	pair, err := tls.X509KeyPair(certificate, key)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	service := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&pair)))
	service.RegisterService(&grpc.ServiceDesc{ServiceName: "grpcplugin.Expander", Methods: []grpc.MethodDesc{{MethodName: "BestOptions", Handler: handle}}}, nil)
	go func() { _ = service.Serve(listener) }()
	t.Cleanup(service.Stop)
	config := Config{URL: listener.Addr().String(), CertFile: filepath.Join(t.TempDir(), "ca.pem")}
	must(t, os.WriteFile(config.CertFile, certificate, 0o600))
	return s, config
}

func connect(t *testing.T, address Config, chain string) (*Client, planner.Config) {
	config := planner.DefaultConfig()
	var err error
	config.Grow.Expanders, err = provision.ParseExpanders(chain)
	must(t, err)
	client, err := New(address, config.Grow.Expanders)
	must(t, err)
	t.Cleanup(client.Close)
	client.timeout = time.Minute
	return client, config
}

// sixPods are cheapest on "cheap". "capped" holds only two of them.
func sixPods() *cluster.State {
	priced := func(hourly float64, most int) func(*nodegroups.Observation) {
		return func(o *nodegroups.Observation) { o.HourlyPrice, o.MaxSize = &hourly, most }
	}
	return fixture.State(
		fixture.Group("big", "16", "64Gi").With(priced(2, 10)), fixture.Group("capped", "4", "16Gi").With(priced(0.5, 2)), fixture.Group("cheap", "4", "16Gi").With(priced(0.1, 10)),
		fixture.Deployment("web", 6, fixture.Template("3", "1Gi")).PodsOn("", "", "", "", "", ""),
	)
}

func added(p *plan.Plan) map[string]int {
	add := map[string]int{}
	for _, up := range p.ScaleUps {
		add[up.NodeGroup] = up.Add
	}
	return add
}

func unanswered(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Findings, func(f plan.Finding) bool { return f.Code == plan.ExpanderUnanswered })
}

func naming(groups ...string) chooser {
	return func(context.Context, []string) ([]string, error) { return groups, nil }
}

func TestTheServerNarrowsTheGroups(t *testing.T) {
	inOrder := func(_ context.Context, offered []string) ([]string, error) {
		if slices.Contains(offered, "capped") {
			return []string{"capped"}, nil
		}
		return []string{"big"}, nil
	}
	for name, c := range map[string]struct {
		chain  string
		choose chooser
		want   map[string]int
		calls  int
		fails  bool
	}{
		"it picks a dearer group":            {chain: "grpc", choose: naming("big", "unknown"), want: map[string]int{"big": 2}, calls: 1},
		"a tie goes to the cheapest":         {chain: "grpc", choose: naming("big", "cheap"), want: map[string]int{"cheap": 6}, calls: 1},
		"or to the next expander":            {chain: "grpc,least-nodes", choose: naming("big", "cheap"), want: map[string]int{"big": 2}, calls: 1},
		"an earlier expander leaves one":     {chain: "price,grpc", choose: naming("big"), want: map[string]int{"cheap": 6}},
		"it is asked again for what is left": {chain: "grpc", choose: inOrder, want: map[string]int{"capped": 2, "big": 1}, calls: 2},
		"an empty reply orders nothing":      {chain: "grpc", choose: naming(), want: map[string]int{}, calls: 1},
		"unknown groups narrow nothing":      {chain: "grpc", choose: naming("unknown"), want: map[string]int{"cheap": 6}, calls: 1, fails: true},
		"nor does an error": {
			chain: "grpc", choose: func(context.Context, []string) ([]string, error) { return nil, errors.New("broken") }, want: map[string]int{"cheap": 6}, calls: 1, fails: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, address := serve(t, c.choose)
			client, config := connect(t, address, c.chain)
			d, err := client.Decide(t.Context(), sixPods(), planner.Memory{}, config)
			if !maps.Equal(added(d.Plan), c.want) || len(s.calls) != c.calls || (err != nil) != c.fails || unanswered(d.Plan) != c.fails {
				t.Errorf("got %v after %d calls, with the error %v and the findings %v", added(d.Plan), len(s.calls), err, d.Plan.Findings)
			}
			if len(c.want) == 0 && d.Plan.Unplaced[0].Reasons[0].Check != plan.CheckExpander {
				t.Errorf("the reasons are %v", d.Plan.Unplaced[0].Reasons)
			}
			if again, _ := planner.Decide(d.State, planner.Memory{}, config); !cmp.Equal(d.Plan, again) {
				t.Errorf("the state with the answers gives another plan:\n%s", cmp.Diff(d.Plan, again))
			}
		})
	}
}

func TestARequestServesOlderAndNewerServers(t *testing.T) {
	s, address := serve(t, naming("big"))
	client, config := connect(t, address, "grpc")
	_, err := client.Decide(t.Context(), sixPods(), planner.Memory{}, config)
	must(t, err)
	want := [][]offer{{{"big", 2, 6, 6, "3", "16", true}, {"capped", 2, 6, 6, "3", "4", true}, {"cheap", 6, 6, 6, "3", "4", true}}}
	if diff := cmp.Diff(want, s.calls); diff != "" {
		t.Error(diff)
	}

	state := sixPods()
	for _, pod := range state.Pods {
		pod.Annotations = map[string]string{"large": strings.Repeat("x", 300<<10)}
	}
	_, err = client.Decide(t.Context(), state, planner.Memory{}, config)
	must(t, err)
	if got, want := s.calls[1][2], (offer{"cheap", 6, 3, 0, "3", "4", false}); got != want {
		t.Errorf("with more than a server takes, got %+v, want %+v", got, want)
	}
}

func TestASilentServerIsWaitedForOnce(t *testing.T) {
	_, address := serve(t, func(ctx context.Context, _ []string) ([]string, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	client, config := connect(t, address, "grpc")
	client.timeout = 50 * time.Millisecond
	for _, asked := range []bool{true, false} {
		d, err := client.Decide(t.Context(), sixPods(), planner.Memory{}, config)
		if added(d.Plan)["cheap"] != 6 || !unanswered(d.Plan) || (err != nil) != asked {
			t.Errorf("got %v, the error %v and the findings %v", added(d.Plan), err, d.Plan.Findings)
		}
	}
}

func TestAServerIsBelievedOnlyWithItsCertificate(t *testing.T) {
	s, address := serve(t, naming("big"))
	_, other := serve(t, naming("big"))
	client, config := connect(t, Config{URL: address.URL, CertFile: other.CertFile}, "grpc")
	if d, err := client.Decide(t.Context(), sixPods(), planner.Memory{}, config); err == nil || len(s.calls) > 0 || added(d.Plan)["cheap"] != 6 {
		t.Errorf("got %v and %v", added(d.Plan), err)
	}
	for _, file := range []string{"", filepath.Join(t.TempDir(), "absent")} {
		if _, err := New(Config{URL: address.URL, CertFile: file}, config.Grow.Expanders); err == nil || !strings.Contains(err.Error(), "--grpc-expander-cert") {
			t.Errorf("%q: got %v", file, err)
		}
	}
}
