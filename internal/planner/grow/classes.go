package grow

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

// classKeys names batches in memory, as FINGERPRINT.SHAPE. The fingerprint is exact, but
// changes when another pod's rule starts to read one of the pods' labels, or when their
// claims are made. The shape is coarser and depends on the pod alone, so it bridges such a change.
type classKeys map[*provision.Batch]string

func (k classKeys) of(b *provision.Batch) string {
	if k[b] == "" {
		k[b] = keyOf(b.Class, b.Pods[0].Pod)
	}
	return k[b]
}

func keyOf(class *simulator.Class, pod *corev1.Pod) string {
	return class.Fingerprint() + "." + shapeOf(pod)
}

func (k classKeys) shapeOf(b *provision.Batch) string { return shapeIn(k.of(b)) }

func shapeIn(key string) string {
	_, shape, _ := strings.Cut(key, ".")
	return shape
}

func shapeOf(pod *corev1.Pod) string {
	rules := corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Affinity: pod.Spec.Affinity, TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints}
	encoded, _ := rules.Marshal() // Generated code, which cannot fail.
	hash := fnv.New32a()
	_, _ = fmt.Fprint(hash, pod.Namespace, maps.Collect(simulator.Requests(pod).All()), string(encoded))
	return fmt.Sprintf("%08x", hash.Sum32())
}

// lessBound returns what is left of a node's planned pods, given those that are bound to it.
func lessBound(classes map[string]int, pods []*corev1.Pod) (left map[string]int) {
	bound := map[string]int{}
	for _, pod := range pods {
		bound[shapeOf(pod)]++
	}
	for _, key := range slices.Sorted(maps.Keys(classes)) {
		taken := min(classes[key], bound[shapeIn(key)])
		if bound[shapeIn(key)] -= taken; taken < classes[key] {
			put(&left, key, classes[key]-taken)
		}
	}
	return left
}

// portion is a number of pods that memory counts for a node or an order.
type portion[Holder any] struct {
	holder Holder
	count  int
}

// tally gathers the remembered counts of pods, and deals them out to today's batches.
type tally[Holder any] struct {
	byFingerprint map[string]*classTally[Holder]
	byShape       map[string][]*classTally[Holder]
}

type classTally[Holder any] struct {
	portions []portion[Holder]
	// spare is how many of the pods no batch needs.
	spare int
	first *provision.Batch
}

func (t *tally[Holder]) add(holder Holder, classes map[string]int) {
	for _, key := range slices.Sorted(maps.Keys(classes)) {
		if classes[key] <= 0 {
			continue
		}
		fingerprint, shape, _ := strings.Cut(key, ".")
		class := t.byFingerprint[fingerprint]
		if class == nil {
			class = &classTally[Holder]{}
			put(&t.byFingerprint, fingerprint, class)
			put(&t.byShape, shape, append(t.byShape[shape], class))
		}
		class.portions = append(class.portions, portion[Holder]{holder, classes[key]})
		class.spare += classes[key]
	}
}

// deal gives each class's portions to its most urgent batch, but for those that it can spare.
// They go to the class's other batches, and then to batches of its shape that memory does not know.
func (t *tally[Holder]) deal(batches []*provision.Batch, keys classKeys) map[*provision.Batch][]portion[Holder] {
	if len(t.byFingerprint) == 0 {
		return nil
	}
	dealt := map[*provision.Batch][]portion[Holder]{}
	var unknown []*provision.Batch
	for _, b := range batches {
		fingerprint, _, _ := strings.Cut(keys.of(b), ".")
		switch class := t.byFingerprint[fingerprint]; {
		case class == nil:
			unknown = append(unknown, b)
		case class.first == nil:
			class.first, class.spare = b, class.spare-b.Left()
		default:
			dealt[b], _ = class.take(b.Left())
		}
	}
	for _, b := range unknown {
		wanted := b.Left()
		for _, class := range t.byShape[keys.shapeOf(b)] {
			portions, taken := class.take(wanted)
			dealt[b], wanted = append(dealt[b], portions...), wanted-taken
		}
	}
	for _, class := range t.byFingerprint {
		if class.first != nil {
			dealt[class.first] = class.portions
		}
	}
	return dealt
}

// take gives up spare pods from the end, since the first nodes are the likeliest to be filled already.
func (c *classTally[Holder]) take(wanted int) (portions []portion[Holder], taken int) {
	for wanted = min(wanted, c.spare); taken < wanted && len(c.portions) > 0; {
		last := &c.portions[len(c.portions)-1]
		count := min(last.count, wanted-taken)
		portions, taken = append(portions, portion[Holder]{last.holder, count}), taken+count
		if last.count -= count; last.count == 0 {
			c.portions = c.portions[:len(c.portions)-1]
		}
	}
	c.spare -= taken
	slices.Reverse(portions)
	return portions, taken
}
