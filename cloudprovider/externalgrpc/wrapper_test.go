package externalgrpc

import (
	"cmp"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
)

// These tests play the habits of Cluster Autoscaler's own wrapper and of the providers behind it.

func TestNotImplementedInWordsIsNoFailure(t *testing.T) {
	for message, fails := range map[string]bool{"GetOptions not implemented": false, "Not implemented": false, "the zone is down": true} {
		s := startServer(t)
		s.failures["NodeGroupGetOptions"] = status.Error(codes.Unknown, message)
		if _, err := s.refresh(t).Options(t.Context(), cloudprovider.Options{}); (err != nil) != fails {
			t.Errorf("%q gave %v", message, err)
		}
	}
}

func TestAnEchoOfTheGPUThresholdIsNoSetting(t *testing.T) {
	defaults := cloudprovider.Options{ScaleDownUtilizationThreshold: new(0.2), ScaleDownGPUUtilizationThreshold: new(0.5)}
	for own, want := range map[float64]*float64{0: nil, 0.5: new(0.5), 0.7: new(0.7)} {
		s := startServer(t)
		s.answers = map[string]func([]byte) []byte{"NodeGroupGetOptions": func(encoded []byte) []byte {
			var request protos.NodeGroupAutoscalingOptionsRequest
			if err := proto.Unmarshal(encoded, &request); err != nil {
				t.Error(err)
			}
			gpu := request.GetDefaults().GetScaleDownGpuUtilizationThreshold()
			return field(1, double(1, cmp.Or(own, gpu)), double(2, gpu))
		}}
		got, err := s.refresh(t).Options(t.Context(), defaults)
		must(t, err)
		if diff := gocmp.Diff(cloudprovider.Options{ScaleDownUtilizationThreshold: want}, got); diff != "" {
			t.Errorf("with its own threshold of %v: %s", own, diff)
		}
	}
}

func TestTheTemplatesZoneIsOneOfPerhapsSeveral(t *testing.T) {
	s := startServer(t)
	zonesAfter := func(zone string) (names []string) {
		sent := &corev1.Node{}
		sent.Labels = map[string]string{corev1.LabelTopologyZone: zone, "pool": "web"}
		encoded, err := sent.Marshal()
		must(t, err)
		s.reply("NodeGroupTemplateNodeInfo", field(2, encoded))
		template, err := s.refresh(t).TemplateNodeInfo(t.Context())
		must(t, err)
		if diff := gocmp.Diff([]string{corev1.LabelTopologyZone}, template.GuessedLabels); diff != "" {
			t.Error(diff)
		}
		for _, zone := range template.Zones {
			names = append(names, zone.Labels[corev1.LabelTopologyZone])
		}
		return names
	}
	got := [][]string{zonesAfter("b"), zonesAfter("a")}
	s.clock.SetTime(s.clock.Now().Add(zoneMemory))
	if diff := gocmp.Diff([][]string{{"b"}, {"a", "b"}, {"a"}}, append(got, zonesAfter("a"))); diff != "" {
		t.Error(diff)
	}
}

func TestADeletedMachineWithNoStateStaysDeleting(t *testing.T) {
	for name, reuse := range map[string]func(*server){
		"it was gone in between": func(s *server) {
			s.listInstances(t)
			_, err := s.refresh(t).Nodes(t.Context())
			must(t, err)
			s.listInstances(t, "machine")
		},
		"another node has its ID": func(s *server) {
			successor := node("machine")
			successor.UID = "new"
			_, err := s.provider.NodeGroupForNode(t.Context(), successor)
			must(t, err)
		},
	} {
		s := startServer(t)
		state := func() cloudprovider.InstanceState {
			instances, err := s.refresh(t).Nodes(t.Context())
			must(t, err)
			return instances[0].State
		}
		s.listInstances(t, "machine")
		s.reply("NodeGroupDeleteNodes", nil)
		doomed := node("machine")
		doomed.UID = "old"
		must(t, s.refresh(t).DeleteNodes(t.Context(), []*corev1.Node{doomed}))
		if s.clock.SetTime(s.clock.Now().Add(time.Hour)); state() != cloudprovider.InstanceDeleting {
			t.Errorf("an hour later it is %q", state())
		}
		if reuse(s); state() != "" {
			t.Errorf("%s, and it is still %q", name, state())
		}
	}
}
