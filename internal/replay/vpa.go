package replay

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/world"
	"github.com/tandem/tandem/simulator"
)

const (
	// usageMargin is the recommender's default safety margin.
	usageMargin = 1.15
	// boundsWidth puts a scripted recommendation's bounds this far to either side of its target.
	boundsWidth = 0.1
)

// recommender resolves an event's VPA, by its place in the list, and its container.
func (s *setting) recommender(e Event) (index int, container string, err error) {
	vpas := s.initial.VerticalPodAutoscalers
	named := func(vpa *vpav1.VerticalPodAutoscaler) bool {
		return isNamed(e.Subject, vpa.Namespace, vpa.Name) && vpa.Spec.TargetRef != nil
	}
	if index = slices.IndexFunc(vpas, named); index < 0 {
		return 0, "", errors.New("the input has no VerticalPodAutoscaler of that name")
	} else if slices.ContainsFunc(vpas[index+1:], named) {
		return 0, "", errors.New("several namespaces have a VerticalPodAutoscaler of that name; write NAMESPACE/NAME")
	}
	target := vpas[index].Spec.TargetRef
	pod := demand.NewWorkloads(s.initial, s.config.Demand).NextPod(vpas[index].Namespace, target.Kind, target.Name)
	switch {
	case pod == nil:
		return 0, "", fmt.Errorf("its target, %s %s, is not in the input", target.Kind, target.Name)
	case e.FollowUsage && s.followed(pod) < 0:
		return 0, "", errors.New("cpu=usage needs the VPA of the workload that takes the load, and a cpu metric")
	case e.Container == "" && len(pod.Spec.Containers) == 1:
		return index, pod.Spec.Containers[0].Name, nil
	}
	var names []string
	for _, c := range pod.Spec.Containers {
		names = append(names, c.Name)
	}
	if !slices.Contains(names, e.Container) {
		return 0, "", fmt.Errorf("container= must name one of %q", names)
	}
	return index, e.Container, nil
}

// followed is the place of the load that moves a pod's cpu, or -1.
func (s *setting) followed(pod *corev1.Pod) int {
	return slices.IndexFunc(s.loads, func(m *loadModel) bool { return m.owns(pod) && m.spec().Name() == string(corev1.ResourceCPU) })
}

func (r *run) playRecommendation(e Event) string {
	var parts []string
	if _, fixed := e.Target[corev1.ResourceCPU]; fixed || e.FollowUsage {
		r.followers = slices.DeleteFunc(r.followers, func(earlier Event) bool { return earlier.Subject == e.Subject })
	}
	if e.FollowUsage {
		r.followers, parts = append(r.followers, e), append(parts, "the cpu that is used")
	}
	for _, name := range slices.Sorted(maps.Keys(e.Target)) {
		amount := e.Target[name]
		parts = append(parts, amount.String()+" "+string(name))
	}
	r.recommend(e, e.Target)
	return "VerticalPodAutoscaler " + e.Subject + " recommends " + strings.Join(parts, " and ")
}

func (r *run) followUsage() {
	for _, e := range r.followers {
		index, _, _ := r.recommender(e) // Checked before the run.
		vpa := r.VerticalPodAutoscalers[index]
		if s := r.scalers[r.followed(r.Admitted().NextPod(vpa.Namespace, vpa.Spec.TargetRef.Kind, vpa.Spec.TargetRef.Name))]; s.ready > 0 {
			milli := usageMargin * s.work() * 1000 * s.atTarget / float64(s.ready)
			r.recommend(e, corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(int64(min(max(milli, 1), 1e9)), resource.DecimalSI)})
		}
	}
}

func (r *run) recommend(e Event, target corev1.ResourceList) {
	index, container, _ := r.recommender(e) // Checked before the run.
	vpa := r.VerticalPodAutoscalers[index].DeepCopy()
	if vpa.Status.Recommendation == nil {
		vpa.Status.Recommendation = &vpav1.RecommendedPodResources{}
	}
	all := &vpa.Status.Recommendation.ContainerRecommendations
	at := slices.IndexFunc(*all, func(c vpav1.RecommendedContainerResources) bool { return c.ContainerName == container })
	if at < 0 {
		at, *all = len(*all), append(*all, vpav1.RecommendedContainerResources{ContainerName: container})
	}
	recommended := &(*all)[at]
	recommended.Target = withScaled(recommended.Target, target, 1)
	recommended.LowerBound = withScaled(recommended.LowerBound, target, 1-boundsWidth)
	recommended.UpperBound = withScaled(recommended.UpperBound, target, 1+boundsWidth)
	r.Touch(vpa)
	r.VerticalPodAutoscalers[index] = vpa
}

func withScaled(list, amounts corev1.ResourceList, factor float64) corev1.ResourceList {
	if list == nil {
		list = corev1.ResourceList{}
	}
	for name, amount := range amounts {
		list[name] = *resource.NewMilliQuantity(int64(float64(amount.MilliValue())*factor), amount.Format)
	}
	return list
}

// resizePods stands for the VPA's updater, which takes down at most half of a workload's pods at a time.
func (r *run) resizePods() error {
	if len(r.VerticalPodAutoscalers) == 0 {
		return nil
	}
	workloads := r.Admitted()
	total, down := map[string]int{}, map[string]int{}
	var stale []*corev1.Pod
	for _, pod := range r.Pods {
		owner := pod.Namespace + "/" + workloads.Owner(pod)
		if total[owner]++; !world.IsReady(pod) {
			down[owner]++
		}
		// A DaemonSet's pods come with their node.
		if workloads.NextResize(pod) != hpa.ResizeNone && !workloads.TiedToNode(pod) && pod.DeletionTimestamp == nil {
			stale = append(stale, pod)
		}
	}
	resized, err := r.resizeInPlace(workloads, stale)
	if err != nil {
		return err
	}
	evicted := slices.DeleteFunc(stale, func(pod *corev1.Pod) bool {
		owner := pod.Namespace + "/" + workloads.Owner(pod)
		if resized[pod] != nil || workloads.NextResize(pod) == hpa.ResizeInPlaceOnly || world.IsReady(pod) && down[owner] >= max(total[owner]/2, 1) {
			return true
		}
		if world.IsReady(pod) {
			down[owner]++
		}
		return false
	})
	for _, pod := range resized {
		r.PutPod(pod)
	}
	for _, pod := range evicted {
		r.Evict(pod, world.GraceOf(pod))
	}
	return nil
}

// resizeInPlace returns the new form of each pod whose mode and node allow it.
func (r *run) resizeInPlace(workloads *demand.Workloads, stale []*corev1.Pod) (map[*corev1.Pod]*corev1.Pod, error) {
	resized := map[*corev1.Pod]*corev1.Pod{}
	stale = slices.DeleteFunc(slices.Clone(stale), func(pod *corev1.Pod) bool {
		return !world.IsReady(pod) || workloads.NextResize(pod) == hpa.ResizeByEviction
	})
	if len(stale) == 0 {
		return resized, nil
	}
	sim, err := r.Simulate()
	if err != nil {
		return nil, err
	}
	defer sim.Close()
	for _, pod := range stale {
		successor, _ := workloads.Recreate(pod)
		changed := world.With(pod, func(p *corev1.Pod) { p.Spec.Containers = successor.Spec.Containers })
		node, before, after := sim.Node(pod.Spec.NodeName), simulator.Requests(pod), simulator.Requests(changed)
		fits := func(name corev1.ResourceName) bool {
			return after.Get(name)-before.Get(name) <= max(node.Free(name), 0)
		}
		if fits(corev1.ResourceCPU) && fits(corev1.ResourceMemory) {
			sim.RemovePod(pod)
			sim.AddPod(changed, node)
			resized[pod] = changed
		}
	}
	return resized, nil
}
