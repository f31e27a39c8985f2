package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/replay/trace"
	"github.com/tandem/tandem/internal/world"
	"github.com/tandem/tandem/nodegroups"
)

// revision is the hash of the one ReplicaSet that a Deployment is given, unless its pods have one.
const revision = "replay"

// setting is what all runs share and none modifies.
type setting struct {
	options Options
	config  planner.Config
	// initial has no autoscalers: loads hold those that take part.
	initial *cluster.State
	loads   []*loadModel
	// start is the time at which the traces begin.
	start time.Time
	// groups gives the cloud its machines and boot times.
	groups nodegroups.Assessment
}

func newSetting(state *cluster.State, loads []Load, options Options, config planner.Config) (*setting, error) {
	s := &setting{options: options, config: config, initial: atRest(state, config.Demand), start: startOf(loads[0].Trace, state.Now)}
	for _, load := range loads {
		autoscaler, err := chooseAutoscaler(state.Autoscalers, load.Workload)
		if err != nil {
			return nil, err
		}
		model, err := newLoadModel(s.initial, autoscaler, load, config.Demand)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(s.loads, func(other *loadModel) bool { return other.owns(model.example) }) {
			return nil, fmt.Errorf("%s is given two traces", model.object())
		}
		s.loads = append(s.loads, model)
	}
	s.groups, _ = nodegroups.Assess(nodegroups.Input{
		Now: state.Now, Observations: state.NodeGroups, GPULabel: state.GPULabel, Nodes: state.Nodes, Pods: state.Pods,
		DaemonPods: demand.NewWorkloads(state, config.Demand).DaemonPods(),
		CSINodes:   state.CSINodes, CSIDrivers: state.CSIDrivers, StorageClasses: state.StorageClasses, PersistentVolumes: state.PersistentVolumes,
		ResourceSlices: state.ResourceSlices, ResourceClaimTemplates: state.ResourceClaimTemplates,
	}, nodegroups.Memory{}, config.Groups)
	for _, event := range options.Events {
		if err := s.check(event); err != nil {
			return nil, fmt.Errorf("--event %s,%s=%s: %w", event.At, event.Action, event.Subject, err)
		}
	}
	return s, nil
}

// startOf is a trace's own time, so that schedules and weekdays apply. If the input is newer, it is whole weeks later.
func startOf(load *trace.Trace, input time.Time) time.Time {
	const week = 7 * 24 * time.Hour
	earliest := input.Add(longestWarmUp)
	if load.Start.IsZero() {
		return earliest.Add(time.Minute - 1).Truncate(time.Minute)
	}
	return load.Start.Truncate(tick).Add((max(earliest.Sub(load.Start), 0) + week - 1).Truncate(week))
}

func (s *setting) priced() bool {
	return len(s.groups.Groups) > 0 && !slices.ContainsFunc(s.groups.Groups, func(g nodegroups.Group) bool { return g.HourlyPrice == nil })
}

func (s *setting) zones() []string {
	zones := sets.New[string]()
	for _, node := range s.initial.Nodes {
		zones.Insert(node.Labels[corev1.LabelTopologyZone])
	}
	for _, group := range s.groups.Groups {
		for _, template := range group.Templates {
			zones.Insert(template.Zone)
		}
	}
	return sets.List(zones.Delete(""))
}

func chooseAutoscaler(autoscalers []*hpa.Autoscaler, workload string) (*hpa.Autoscaler, error) {
	matches := slices.DeleteFunc(slices.Clone(autoscalers), func(a *hpa.Autoscaler) bool {
		return workload != "" && !isNamed(workload, a.Namespace, a.Name) && !isNamed(workload, a.Namespace, a.Spec.ScaleTargetRef.Name)
	})
	if len(matches) == 1 {
		return matches[0], nil
	}
	if len(autoscalers) == 0 {
		return nil, fmt.Errorf("the input has no %s or %s to take the load", hpa.NativeKind, hpa.Kind)
	}
	const most = 10
	var names []string
	for _, a := range autoscalers[:min(len(autoscalers), most)] {
		names = append(names, a.Namespace+"/"+a.Name)
	}
	if len(autoscalers) > most {
		names = append(names, "...")
	}
	if len(matches) == 0 {
		return nil, fmt.Errorf("no autoscaler, or target of one, is named %q; the input has %s", workload, strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("--workload must name the one autoscaler that takes the load; the input has %s", strings.Join(names, ", "))
}

// isNamed matches [NAMESPACE/]NAME.
func isNamed(given, namespace, name string) bool { return given == name || given == namespace+"/"+name }

// atRest returns the state with nothing half done: rollouts over, bound pods
// ready, and every pod naming its controller. Statuses are left for the world to work out.
func atRest(state *cluster.State, config demand.Config) *cluster.State {
	rest := new(*state)
	rest.Autoscalers, rest.Readings, rest.Scales, rest.VolumeAttachments = nil, nil, nil, nil
	// The world runs no CronJob and no KEDA, so nothing would come of their schedules.
	rest.CronJobs, rest.ScaledObjects = nil, nil
	rest.Deployments = edited(state.Deployments, func(d *appsv1.Deployment) { d.CreationTimestamp, d.Status = metav1.Time{}, appsv1.DeploymentStatus{} })
	rest.StatefulSets = edited(state.StatefulSets, func(s *appsv1.StatefulSet) { s.CreationTimestamp, s.Status = metav1.Time{}, appsv1.StatefulSetStatus{} })
	rest.ReplicaSets = slices.DeleteFunc(slices.Clone(rest.ReplicaSets), func(set *appsv1.ReplicaSet) bool {
		owner := metav1.GetControllerOfNoCopy(set)
		return owner != nil && owner.Kind == cluster.KindDeployment && world.Find(rest.Deployments, set.Namespace, owner.Name) != nil
	})
	workloads, hashes := demand.NewWorkloads(state, config), map[string]string{}
	rest.Pods = nil
	for _, pod := range state.Pods {
		kind, name, _ := strings.Cut(workloads.Owner(pod), "/")
		bound := pod.Spec.NodeName != ""
		if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed ||
			bound && world.Find(state.Nodes, "", pod.Spec.NodeName) == nil || !bound && kind == "DaemonSet" {
			continue
		}
		pod = new(*pod)
		pod.Status.NominatedNodeName = ""
		if bound {
			pod.Status = world.LongReady(pod.Status, state.Now)
		}
		if kind == cluster.KindDeployment && world.Find(rest.Deployments, pod.Namespace, name) != nil {
			key := pod.Namespace + "/" + name
			hashes[key] = cmp.Or(hashes[key], pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], revision)
			pod.Labels = labels.Merge(pod.Labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hashes[key]})
			pod.OwnerReferences = controlledBy(cluster.KindReplicaSet, pod.Namespace, name+"-"+hashes[key])
		} else if kind != "" && metav1.GetControllerOfNoCopy(pod) == nil {
			pod.OwnerReferences = controlledBy(kind, pod.Namespace, name)
		}
		rest.Pods = append(rest.Pods, pod)
	}
	for _, deployment := range rest.Deployments {
		world.Put(&rest.ReplicaSets, replicaSetOf(deployment, cmp.Or(hashes[deployment.Namespace+"/"+deployment.Name], revision)))
	}
	return rest
}

func replicaSetOf(deployment *appsv1.Deployment, hash string) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: deployment.Name + "-" + hash},
		Spec:       appsv1.ReplicaSetSpec{Replicas: deployment.Spec.Replicas, Selector: deployment.Spec.Selector, Template: deployment.Spec.Template},
	}
	set.UID = controlledBy(cluster.KindReplicaSet, set.Namespace, set.Name)[0].UID
	set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(deployment, appsv1.SchemeGroupVersion.WithKind(cluster.KindDeployment))}
	set.Spec.Template.Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	maps.Copy(set.Spec.Template.Labels, deployment.Spec.Template.Labels)
	return set
}

// createUnbornPods admits the pods that were written by hand, and makes those that
// are missing from controllers that the world does not run.
func createUnbornPods(w *world.World) {
	wanted, _ := w.Admitted().Collect(nil, nil)
	for _, pod := range wanted.Pods {
		if unadmitted := pod.Origin == plan.OriginPending && w.IsUnapplied(pod); unadmitted || pod.Origin == plan.OriginMissing && !w.Manages(pod.Pod) {
			world.Drop(&w.Pods, pod.Namespace, pod.Name)
			w.CreatePod(new(*pod.Pod))
		}
	}
}

func edited[T any](list []*T, change func(*T)) []*T {
	out := make([]*T, len(list))
	for i, object := range list {
		out[i] = world.With(object, change)
	}
	return out
}

func controlledBy(kind, namespace, name string) []metav1.OwnerReference {
	version := "apps/v1"
	switch kind {
	case cluster.KindJob:
		version = "batch/v1"
	case cluster.KindReplicationController:
		version = "v1"
	}
	uid := types.UID(revision + "/" + kind + "/" + namespace + "/" + name)
	return []metav1.OwnerReference{{APIVersion: version, Kind: kind, Name: name, UID: uid, Controller: new(true)}}
}
