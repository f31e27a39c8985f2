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
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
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
	rest.Rollouts = edited(state.Rollouts, func(r *cluster.Rollout) { r.CreationTimestamp, r.Status = metav1.Time{}, cluster.RolloutStatus{} })
	workloads, rolling := demand.NewWorkloads(state, config), map[string]*rollingWorkload{}
	for _, w := range workloads.Workloads() {
		if label := hashLabels[w.Kind]; label != "" && w.Object != nil && w.Template != nil {
			rolling[w.Namespace+"/"+w.String()] = &rollingWorkload{Workload: w, hashLabel: label}
		}
	}
	rest.ReplicaSets = slices.DeleteFunc(slices.Clone(rest.ReplicaSets), func(set *appsv1.ReplicaSet) bool {
		owner := metav1.GetControllerOfNoCopy(set)
		return owner != nil && rolling[set.Namespace+"/"+owner.Kind+"/"+owner.Name] != nil
	})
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
		if w := rolling[pod.Namespace+"/"+kind+"/"+name]; w != nil {
			w.hash = cmp.Or(w.hash, pod.Labels[w.hashLabel], revision)
			pod.Labels = labels.Merge(pod.Labels, labels.Set{w.hashLabel: w.hash})
			pod.OwnerReferences = controlledBy(cluster.KindReplicaSet, pod.Namespace, name+"-"+w.hash)
		} else if kind != "" && metav1.GetControllerOfNoCopy(pod) == nil {
			pod.OwnerReferences = controlledBy(kind, pod.Namespace, name)
		}
		rest.Pods = append(rest.Pods, pod)
	}
	for _, key := range slices.Sorted(maps.Keys(rolling)) {
		world.Put(&rest.ReplicaSets, rolling[key].replicaSet())
	}
	return rest
}

// hashLabels has the kinds that keep their pods in ReplicaSets, with the label that tells those apart.
var hashLabels = map[string]string{cluster.KindDeployment: appsv1.DefaultDeploymentUniqueLabelKey, cluster.KindRollout: cluster.RolloutHashLabel}

// rollingWorkload is a Deployment or Rollout, with the hash that all its pods are given.
type rollingWorkload struct {
	*cluster.Workload
	hashLabel, hash string
}

func (w *rollingWorkload) replicaSet() *appsv1.ReplicaSet {
	// A Rollout often has the name of the Deployment whose template it takes.
	hash := cmp.Or(w.hash, revision+strings.ToLower(strings.TrimPrefix(w.Kind, cluster.KindDeployment)))
	selector, _ := metav1.ParseToLabelSelector(w.PodSelector().String()) // It was a valid selector before.
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name + "-" + hash, OwnerReferences: []metav1.OwnerReference{w.Reference()}},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(w.Replicas())), Selector: selector, Template: *w.Template},
	}
	set.UID = controlledBy(cluster.KindReplicaSet, set.Namespace, set.Name)[0].UID
	set.Spec.Template.Labels = labels.Merge(w.Template.Labels, labels.Set{w.hashLabel: hash})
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
