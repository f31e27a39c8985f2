package demand

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// want is a number of pods that a workload does not have yet. They are only
// built once all are counted, so that an absurd number costs nothing.
type want struct {
	workload *cluster.Workload
	origin   plan.Origin
	count    int
	// vacating pods give up their room to the first of the new ones.
	vacating []*corev1.Pod
	// anew builds a StatefulSet's pods whether or not they exist.
	anew bool
	// rows are the places in Demand.Workloads of the autoscalers that ask for them.
	rows []int
	// buffer is set if the pods are a CapacityBuffer's. The workload then only names it.
	buffer *buffer
}

// addFuturePods builds at most limit of the wanted pods.
func (c *collector) addFuturePods(limit int) {
	granted := shareOut(c.wants, limit)
	series := map[*cluster.Workload]*podSeries{}
	for i, want := range c.wants {
		if want.buffer != nil {
			c.fillBuffer(want, granted[i])
			continue
		}
		wl := want.workload
		if series[wl] == nil {
			series[wl] = c.newSeries(wl, want.anew)
		}
		c.shareBuffers(want)
		built, refusal := c.build(want, min(granted[i], want.count), series[wl])
		switch {
		case refusal != "":
			c.report(plan.SeverityWarning, plan.CannotCreatePods, wl.Top().Key(), "raise the quota, or lower what the workload asks for",
				"no nodes are planned for %s of %s: %s", words.Count(want.count-built, "more pod"), wl.Top(), refusal)
			for _, at := range want.rows {
				row := &c.demand.Workloads[at]
				row.PlannedReplicas = max(row.CurrentReplicas, row.PlannedReplicas-int32(want.count-built))
			}
		case built < want.count:
			c.report(plan.SeverityWarning, plan.TooManyFuturePods, wl.Top().Key(),
				"lower its replicas or maxReplicas, or raise --max-future-pods",
				"%s wants %d more pods, and only its share of %d is planned for", wl.Top(), want.count, built)
		}
	}
}

// build adds up to count of a want's pods, and stops at the first that a quota refuses.
func (c *collector) build(want *want, count int, series *podSeries) (built int, refusal string) {
	for ; built < count; built++ {
		pod := series.next(want.origin)
		if built < len(want.vacating) {
			pod.Replaces = want.vacating[built]
		}
		claims := c.claimsOf(pod.Pod, want.workload)
		if refusal = c.quotas.Admit(pod.Pod, claims.Volumes, nil); refusal != "" {
			break
		}
		c.add(pod, claims)
	}
	return built, refusal
}

// shareOut divides the limit fairly among namespaces, and each namespace's share among its wants.
func shareOut(wants []*want, limit int) []int {
	members := map[string][]int{}
	for i, want := range wants {
		members[want.workload.Namespace] = append(members[want.workload.Namespace], i)
	}
	namespaces := slices.Sorted(maps.Keys(members))
	asks, totals := make([][]int, len(namespaces)), make([]int, len(namespaces))
	for n, namespace := range namespaces {
		for _, i := range members[namespace] {
			asks[n] = append(asks[n], wants[i].count)
			totals[n] += wants[i].count
		}
	}
	granted := make([]int, len(wants))
	for n, share := range fairShares(totals, limit) {
		for m, amount := range fairShares(asks[n], share) {
			granted[members[namespaces[n]][m]] = amount
		}
	}
	return granted
}

// fairShares meets the smallest asks in full, and splits what is left evenly among the rest.
func fairShares(asks []int, supply int) []int {
	order := make([]int, len(asks))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(asks[a], asks[b]) })
	shares := make([]int, len(asks))
	for served, i := range order {
		shares[i] = max(0, min(asks[i], supply/(len(asks)-served)))
		supply -= shares[i]
	}
	return shares
}

// podSeries names a workload's future pods, one after another.
type podSeries struct {
	c      *collector
	proto  *prototype
	owner  string
	prefix string
	number int
	// set and held are a StatefulSet's, whose pods take the free ordinals.
	set  *appsv1.StatefulSet
	held sets.Set[int]
	anew bool
}

func (c *collector) newSeries(wl *cluster.Workload, anew bool) *podSeries {
	series := &podSeries{c: c, proto: c.prototypeOf(wl), owner: wl.Top().String(), anew: anew}
	if set, ok := wl.Object.(*appsv1.StatefulSet); ok {
		series.set, series.prefix, series.number = set, set.Name, firstOrdinal(set)
		if !anew {
			series.held = heldOrdinals(wl, wl.Replicas())
		}
		return series
	}
	key := types.NamespacedName{Namespace: wl.Namespace, Name: wl.Name + "-future"}
	for c.namePrefixes.Has(key) || c.Workload(wl.Namespace, "", cluster.KindStatefulSet, key.Name) != nil {
		key.Name += "-" + strings.ToLower(wl.Kind)
	}
	c.namePrefixes.Insert(key)
	series.prefix, series.number = key.Name, 1
	return series
}

func (s *podSeries) next(origin plan.Origin) Pod {
	pod := NewPod(new(*s.proto.pod), origin, s.owner)
	pod.SizedBy = s.proto.sizedBy
	for ; ; s.number++ {
		pod.Name = s.prefix + "-" + strconv.Itoa(s.number)
		if s.held.Has(s.number) {
			continue
		}
		namesake, exists := cluster.Find(s.c.state.Pods, pod.Namespace, pod.Name)
		if exists && s.set != nil && !s.anew && vacates(namesake) {
			pod.Replaces = namesake
		}
		if !exists || s.set != nil && (s.anew || !cluster.Active(namesake)) {
			break
		}
	}
	pod.UID = types.UID("future/" + pod.Namespace + "/" + pod.Name)
	if s.set != nil {
		identity := map[string]string{appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: strconv.Itoa(s.number)}
		fillAbsent(&identity, pod.Labels)
		pod.Labels = identity
		pod.Spec.Volumes = csi.StatefulVolumes(pod.Name, pod.Spec.Volumes, s.set.Spec.VolumeClaimTemplates)
	}
	s.number++
	return pod
}

func firstOrdinal(set *appsv1.StatefulSet) int {
	if set.Spec.Ordinals == nil {
		return 0
	}
	return int(set.Spec.Ordinals.Start)
}

// heldOrdinals are those of a StatefulSet's first replicas that have an active
// pod. A hand-written pod with a name of another form takes the lowest free one.
func heldOrdinals(wl *cluster.Workload, replicas int) sets.Set[int] {
	first := firstOrdinal(wl.Object.(*appsv1.StatefulSet))
	held, unnumbered := sets.New[int](), 0
	for _, pod := range wl.Pods {
		suffix, prefixed := strings.CutPrefix(pod.Name, wl.Name+"-")
		ordinal, err := strconv.Atoi(suffix)
		switch {
		case !cluster.Active(pod):
		case !prefixed || err != nil:
			unnumbered++
		case ordinal >= first && ordinal < first+replicas:
			held.Insert(ordinal)
		}
	}
	for ordinal := first; unnumbered > 0 && ordinal < first+replicas; ordinal++ {
		if !held.Has(ordinal) {
			held.Insert(ordinal)
			unnumbered--
		}
	}
	return held
}
