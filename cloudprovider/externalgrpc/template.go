package externalgrpc

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
	"github.com/tandem/tandem/csi"
)

// AttachLimitsAnnotation on a template node lists attach limits as
// "driver=limit,...", since the protocol cannot carry a CSINode. Cluster API
// uses the same key and syntax.
const AttachLimitsAnnotation = "capacity.cluster-autoscaler.kubernetes.io/csi-driver"

func (g *group) TemplateNodeInfo(ctx context.Context) (*cloudprovider.Template, error) {
	return g.template.get(func() (*cloudprovider.Template, error) {
		reply, err := g.provider.client.NodeGroupTemplateNodeInfo(ctx, &protos.NodeGroupTemplateNodeInfoRequest{Id: g.id})
		if err != nil {
			return nil, err
		}
		encoded := reply.GetNodeBytes()
		if len(encoded) == 0 {
			encoded = reply.GetNodeInfo()
		}
		if len(encoded) == 0 {
			return nil, cloudprovider.ErrNotImplemented
		}
		template, err := decodeTemplate(g.id, encoded)
		if err != nil {
			return nil, fmt.Errorf("template node of %s: %w", g.id, err)
		}
		g.guessZones(template)
		return template, nil
	})
}

// zoneMemory is how long a zone that a template has named is taken as one of its group's.
const zoneMemory = time.Hour

type groupZone struct{ group, zone string }

// guessZones takes the template's zone for one of perhaps several. The protocol has room for
// one: Cluster Autoscaler's AWS provider names the first, and its Azure provider a random one.
func (g *group) guessZones(template *cloudprovider.Template) {
	labels := template.Node.Labels
	zone := cmp.Or(labels[corev1.LabelTopologyZone], labels[corev1.LabelFailureDomainBetaZone])
	if zone == "" {
		return
	}
	zonal := maps.Clone(labels)
	maps.DeleteFunc(zonal, func(key, _ string) bool {
		return !strings.HasSuffix(key, "/zone") && !strings.HasSuffix(key, "/zone-id")
	})
	template.GuessedLabels = slices.Sorted(maps.Keys(zonal))
	g.provider.zones.set(groupZone{g.id, zone}, zonal, zoneMemory)
	for key, labels := range g.provider.zones.all() {
		if key.group == g.id {
			template.Zones = append(template.Zones, cloudprovider.Zone{Name: key.zone, Labels: labels})
		}
	}
	slices.SortFunc(template.Zones, func(a, b cloudprovider.Zone) int { return strings.Compare(a.Name, b.Name) })
}

func decodeTemplate(groupID string, encoded []byte) (*cloudprovider.Template, error) {
	var sent corev1.Node
	if err := sent.Unmarshal(encoded); err != nil {
		return nil, err
	}
	node := withoutIdentity(groupID, &sent)
	limits, err := takeAttachLimits(node)
	if err != nil {
		return nil, err
	}
	return &cloudprovider.Template{Node: node, AttachLimits: limits}, nil
}

// withoutIdentity drops the random name and the timestamps that providers put
// on each reply. A template that changed would discard what was learned.
func withoutIdentity(groupID string, sent *corev1.Node) *corev1.Node {
	delete(sent.Labels, corev1.LabelHostname)
	for i := range sent.Spec.Taints {
		sent.Spec.Taints[i].TimeAdded = nil
	}
	if len(sent.Status.Allocatable) == 0 {
		sent.Status.Allocatable = sent.Status.Capacity.DeepCopy()
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: groupID, Labels: sent.Labels, Annotations: sent.Annotations},
		Spec:       corev1.NodeSpec{Taints: sent.Spec.Taints},
		Status: corev1.NodeStatus{
			Capacity:         sent.Status.Capacity,
			Allocatable:      sent.Status.Allocatable,
			DeclaredFeatures: sent.Status.DeclaredFeatures,
		},
	}
}

// takeAttachLimits reads the annotation, and moves the attachable-volumes-*
// resources that kubelets once reported out of the node. The annotation wins.
func takeAttachLimits(node *corev1.Node) (csi.Limits, error) {
	limits := csi.Limits{}
	for name, quantity := range node.Status.Allocatable {
		driver, ok := attachDriver(name)
		if !ok {
			continue
		}
		limit, whole := quantity.AsInt64()
		if !whole || limit < 0 || limit > math.MaxInt32 {
			return nil, fmt.Errorf("allocatable %s is %s, not a count of volumes", name, quantity.String())
		}
		limits[driver] = int32(limit)
		delete(node.Status.Allocatable, name)
		delete(node.Status.Capacity, name)
	}
	for pair := range strings.SplitSeq(node.Annotations[AttachLimitsAnnotation], ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		driver, count, _ := strings.Cut(pair, "=")
		driver = strings.TrimSpace(driver)
		limit, err := strconv.ParseUint(strings.TrimSpace(count), 10, 31)
		if err != nil || driver == "" {
			return nil, fmt.Errorf("annotation %s: %q is not driver=count", AttachLimitsAnnotation, pair)
		}
		limits[driver] = int32(limit)
	}
	return limits, nil
}

func attachDriver(name corev1.ResourceName) (string, bool) {
	kind, ok := strings.CutPrefix(string(name), corev1.ResourceAttachableVolumesPrefix)
	if !ok {
		return "", false
	}
	switch kind {
	case "aws-ebs":
		return "ebs.csi.aws.com", true
	case "gce-pd":
		return "pd.csi.storage.gke.io", true
	case "azure-disk":
		return "disk.csi.azure.com", true
	case "cinder":
		return "cinder.csi.openstack.org", true
	default:
		return strings.CutPrefix(kind, "csi-")
	}
}
