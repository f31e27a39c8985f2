package nodegroups

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/nodegroups/internal/learn"
)

// cluster indexes an Input for all groups to share.
type cluster struct {
	now      time.Time
	config   Config
	gpuLabel string
	taints   taintRules
	survey   csi.Survey //nolint:staticcheck // It is deprecated for callers other than this package.

	nodes          map[string]*corev1.Node
	providerIDs    map[string]bool
	csiNodes       map[string]*storagev1.CSINode
	slices         map[string][]*resourcev1.ResourceSlice
	claimTemplates map[types.NamespacedName]*resourcev1.ResourceClaimTemplate
	localVolumes   map[string][]*corev1.PersistentVolume
	daemons        []daemon
	// nextPods has the daemons' pods by role. elsewhere is nil until daemonsElsewhere is called.
	nextPods  map[types.NamespacedName]*corev1.Pod
	elsewhere []daemon
	// ownPods holds each node's static and DaemonSet pods, bound or only pinned to it.
	ownPods map[string][]*corev1.Pod
	// localPods are those of them that no DaemonSet in the input accounts for.
	localPods map[string][]*corev1.Pod

	// usualArch and usualFeatures stand in for a group that says nothing of its own.
	usualArch     string
	usualFeatures []string
}

func newCluster(in Input, config Config) *cluster {
	c := &cluster{
		now:      in.Now,
		config:   config,
		gpuLabel: in.GPULabel,
		taints:   config.taints(),
		//nolint:staticcheck // It is deprecated for callers other than this package.
		survey: csi.NewSurvey(csi.SurveyInput{
			Nodes: in.Nodes, CSINodes: in.CSINodes, CSIDrivers: in.CSIDrivers, StorageClasses: in.StorageClasses, Volumes: in.PersistentVolumes,
		}),
		nodes:          make(map[string]*corev1.Node, len(in.Nodes)),
		providerIDs:    make(map[string]bool, len(in.Nodes)),
		csiNodes:       make(map[string]*storagev1.CSINode, len(in.CSINodes)),
		slices:         map[string][]*resourcev1.ResourceSlice{},
		claimTemplates: map[types.NamespacedName]*resourcev1.ResourceClaimTemplate{},
		localVolumes:   localVolumesByHost(in),
		usualArch:      usualArch(in.Nodes),
		usualFeatures:  usualFeatures(in.Nodes),
	}
	for _, node := range in.Nodes {
		c.nodes[node.Name] = node
		c.providerIDs[node.Spec.ProviderID] = true
	}
	for _, csiNode := range in.CSINodes {
		c.csiNodes[csiNode.Name] = csiNode
	}
	for _, slice := range in.ResourceSlices {
		if node := slice.Spec.NodeName; node != nil {
			c.slices[*node] = append(c.slices[*node], slice)
		}
	}
	for _, t := range in.ResourceClaimTemplates {
		c.claimTemplates[types.NamespacedName{Namespace: t.Namespace, Name: t.Name}] = t
	}
	c.indexPods(in)
	return c
}

func roleOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: learn.Role(pod)}
}

func (c *cluster) indexPods(in Input) {
	c.nextPods = make(map[types.NamespacedName]*corev1.Pod, len(in.DaemonPods))
	for _, pod := range in.DaemonPods {
		c.daemons = append(c.daemons, daemon{pod: pod, affinity: nodeaffinity.GetRequiredNodeAffinity(pod), origin: "DaemonSet"})
		c.nextPods[roleOf(pod)] = pod
	}
	c.ownPods = make(map[string][]*corev1.Pod, len(in.Nodes))
	c.localPods = map[string][]*corev1.Pod{}
	for _, pod := range in.Pods {
		if !belongsToNode(pod) || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		node := homeOf(pod)
		c.ownPods[node] = append(c.ownPods[node], pod)
		if c.nextPods[roleOf(pod)] == nil {
			c.localPods[node] = append(c.localPods[node], pod)
		}
	}
}

func belongsToNode(pod *corev1.Pod) bool {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" {
		return true
	}
	return learn.IsStatic(pod) || pod.Annotations[learn.DaemonPodAnnotation] == "true"
}

// homeOf returns the node that a pod is bound to, or that its controller has pinned it to.
func homeOf(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if pod.Spec.NodeName != "" || affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return pod.Spec.NodeName
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

func usualArch(nodes []*corev1.Node) string {
	votes := map[string]int{}
	for _, node := range nodes {
		if arch := node.Labels[corev1.LabelArchStable]; arch != "" {
			votes[arch]++
		}
	}
	usual := "amd64"
	for _, arch := range slices.Sorted(maps.Keys(votes)) {
		if votes[arch] > votes[usual] {
			usual = arch
		}
	}
	return usual
}

// usualFeatures lists what any kubelet in the cluster declares, or with no node
// at all, what a kubelet can. Too many costs one launch; too few, every launch.
func usualFeatures(nodes []*corev1.Node) []string {
	declared := map[string]bool{}
	for _, node := range nodes {
		for _, feature := range node.Status.DeclaredFeatures {
			declared[feature] = true
		}
	}
	if len(nodes) == 0 {
		for _, feature := range features.AllFeatures {
			declared[feature.Name()] = true
		}
	}
	return slices.Sorted(maps.Keys(declared))
}
