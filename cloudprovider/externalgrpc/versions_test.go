package externalgrpc

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
	"github.com/tandem/tandem/csi"
)

func encodedNode(name, limits string) []byte {
	n := node(name)
	n.Labels = map[string]string{corev1.LabelHostname: name, "pool": "web"}
	n.Annotations = map[string]string{AttachLimitsAnnotation: limits}
	n.Status.Capacity = corev1.ResourceList{
		"cpu": resource.MustParse("4"), "attachable-volumes-aws-ebs": resource.MustParse("39"), "attachable-volumes-csi-nfs.io": resource.MustParse("7"),
	}
	encoded, _ := n.Marshal()
	return encoded
}

func double(n protowire.Number, value float64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, n, protowire.Fixed64Type), math.Float64bits(value))
}

func TestTemplateIsTheSameFromEitherFieldAndUnderAnyName(t *testing.T) {
	s := startServer(t)
	var templates []*cloudprovider.Template
	for number, name := range map[protowire.Number]string{1: "random-123", 2: "random-456"} {
		s.reply("NodeGroupTemplateNodeInfo", field(number, encodedNode(name, "ebs.csi.aws.com=25, disk.io = 3")))
		template, err := s.refresh(t).TemplateNodeInfo(t.Context())
		must(t, err)
		templates = append(templates, template)
	}
	if diff := cmp.Diff(templates[0], templates[1]); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(csi.Limits{"ebs.csi.aws.com": 25, "disk.io": 3, "nfs.io": 7}, templates[0].AttachLimits); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(corev1.ResourceList{"cpu": resource.MustParse("4")}, templates[0].Node.Status.Allocatable); diff != "" {
		t.Error(diff)
	}
}

func FuzzAttachLimitsAreReadOrRefused(f *testing.F) {
	for _, seed := range []string{"", "a=1,b=2", "a", "=1", "a=-1", "a=4294967297", "a=1,,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, annotation string) {
		template, err := decodeTemplate("web", encodedNode("n", annotation))
		if err != nil {
			return
		}
		for driver, limit := range template.AttachLimits {
			if driver == "" || limit < 0 {
				t.Errorf("%q gave %q=%d", annotation, driver, limit)
			}
		}
	})
}

func TestOptionsAreReadFromEitherField(t *testing.T) {
	old := func(d time.Duration) []byte { return field(3, number(1, uint64(d))) }
	current := func(d time.Duration) []byte { return field(8, number(1, uint64(d.Seconds()))) }
	defaults := cloudprovider.Options{ScaleDownUtilizationThreshold: new(0.5), ScaleDownUnneededTime: &metav1.Duration{Duration: time.Hour}}
	minute := cloudprovider.Options{ScaleDownUnneededTime: &metav1.Duration{Duration: time.Minute}}
	s := startServer(t)
	for name, test := range map[string]struct {
		fields []byte
		want   cloudprovider.Options
	}{
		"Old":                 {old(time.Minute), minute},
		"Current":             {current(time.Minute), minute},
		"OldBesideAnEcho":     {slices.Concat(old(time.Minute), current(time.Hour)), minute},
		"CurrentBesideAnEcho": {slices.Concat(old(time.Hour), current(time.Minute)), minute},
		"AbsentIsNotZero":     {nil, cloudprovider.Options{}},
	} {
		s.reply("NodeGroupGetOptions", field(1, double(1, 0.5), test.fields))
		got, err := s.refresh(t).Options(t.Context(), defaults)
		must(t, err)
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	if sent := s.received("NodeGroupGetOptions")[0]; !bytes.Contains(sent, old(time.Hour)) || !bytes.Contains(sent, current(time.Hour)) {
		t.Errorf("the defaults were not sent in both fields: %x", sent)
	}
}

func TestPriceIsAskedForAnHourInBothFields(t *testing.T) {
	s := startServer(t)
	s.reply("NodeGroupTemplateNodeInfo", field(2, encodedNode("n", "")))
	s.reply("PricingNodePrice", double(1, 0.25))
	for range 2 {
		if price, err := s.refresh(t).HourlyPrice(t.Context()); price != 0.25 || err != nil {
			t.Fatalf("got %v, %v; want 0.25", price, err)
		}
	}
	requests := s.received("PricingNodePrice")
	var sent protos.PricingNodePriceRequest
	must(t, proto.Unmarshal(requests[0], &sent))
	old, current := sent.GetEndTime().GetSeconds()-sent.GetStartTime().GetSeconds(), sent.GetEndTimestamp().GetSeconds()-sent.GetStartTimestamp().GetSeconds()
	if len(requests) != 1 || old != 3600 || current != 3600 {
		t.Errorf("%d requests, for %d and %d seconds; want one, for an hour in each", len(requests), old, current)
	}
}

func TestOptionalCallsMayBeMissing(t *testing.T) {
	s := startServer(t)
	g := s.refresh(t)
	if _, err := g.TemplateNodeInfo(t.Context()); !errors.Is(err, cloudprovider.ErrNotImplemented) {
		t.Errorf("template: %v", err)
	}
	if options, err := g.Options(t.Context(), cloudprovider.Options{}); err != nil || options != (cloudprovider.Options{}) {
		t.Errorf("options: %v, %v", options, err)
	}
	s.reply("NodeGroupTemplateNodeInfo", field(2, encodedNode("n", "")))
	s.reply("PricingNodePrice", nil)
	if _, err := g.HourlyPrice(t.Context()); !errors.Is(err, cloudprovider.ErrNotImplemented) {
		t.Errorf("an empty price reply gave %v, want no price", err)
	}
}
