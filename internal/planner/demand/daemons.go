package demand

import (
	"cmp"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	extensionsv1beta1 "k8s.io/api/extensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/simulator"
)

// addMissingDaemons gives a DaemonSet that has yet to be applied its pods on a real
// cluster's nodes. An unapplied node is taken to come with all of its pods.
func (c *collector) addMissingDaemons() {
	for _, set := range c.state.DaemonSets {
		if !c.state.IsUnapplied(set) {
			continue
		}
		wl, served := c.Workload(set.Namespace, "", cluster.KindDaemonSet, set.Name), sets.New[string]()
		for _, pod := range wl.Pods {
			target, _ := daemonutil.GetTargetNodeName(pod) // A pod with no target serves no node.
			served.Insert(target)
		}
		proto := c.prototypeOf(wl).pod
		for _, node := range c.state.Nodes {
			if !c.state.IsUnapplied(node) && !served.Has(node.Name) && cmp.Or(proto.Spec.NodeName, node.Name) == node.Name && simulator.Selects(proto, node) {
				pod := NewPod(daemonOn(proto, set.Name+"-"+node.Name, node.Name), plan.OriginMissing, wl.String())
				pod.MayOrder = false
				c.demand.Pinned = append(c.demand.Pinned, pod)
				c.addClaims(c.claimsOf(pod.Pod, wl))
			}
		}
	}
}

func daemonOn(proto *corev1.Pod, name, node string) *corev1.Pod {
	pod := *proto
	pod.Name, pod.UID = name, types.UID("future/"+pod.Namespace+"/"+name)
	pod.Spec.NodeName = ""
	pod.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(pod.Spec.Affinity.DeepCopy(), node)
	return &pod
}

// labelGeneration says which version of its template a DaemonSet's next pod is of,
// as its controller would, so that pods of an earlier version are not taken to show its size.
func (w *Workloads) labelGeneration(pod *corev1.Pod, set *appsv1.DaemonSet) {
	generation := set.Annotations[appsv1.DeprecatedTemplateGeneration]
	switch {
	case w.state.IsUnapplied(set):
		generation = unbornRevision
	case generation == "" && set.Generation > 0:
		generation = strconv.FormatInt(set.Generation, 10)
	}
	if generation != "" {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, extensionsv1beta1.DaemonSetTemplateGenerationKey, generation)
	}
}
