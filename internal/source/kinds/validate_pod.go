package kinds

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

func (c *checker) podSpec(path *field.Path, spec *corev1.PodSpec) {
	for i := range spec.InitContainers {
		c.requirements(path.Child("initContainers").Index(i).Child("resources"), &spec.InitContainers[i].Resources)
	}
	for i := range spec.Containers {
		c.requirements(path.Child("containers").Index(i).Child("resources"), &spec.Containers[i].Resources)
	}
	c.requirements(path.Child("resources"), spec.Resources)
	c.amounts(path.Child("overhead"), spec.Overhead)
	if len(c.faults) == 0 {
		c.totalRequests(path.Child("containers"), spec)
	}
	c.affinity(path.Child("affinity"), spec.Affinity)
	for i := range spec.Tolerations {
		c.toleration(path.Child("tolerations").Index(i), &spec.Tolerations[i])
	}
	for i := range spec.TopologySpreadConstraints {
		c.spread(path.Child("topologySpreadConstraints").Index(i), &spec.TopologySpreadConstraints[i])
	}
	for i := range spec.Volumes {
		c.ephemeral(path, i, spec.Volumes[i].Ephemeral)
	}
}

// totalRequests refuses amounts that are within the limit only one by one.
func (c *checker) totalRequests(path *field.Path, spec *corev1.PodSpec) {
	large := func(container corev1.Container) bool {
		for _, amount := range container.Resources.Requests {
			if amount.AsApproximateFloat64()*float64(len(spec.Containers)+len(spec.InitContainers)) > largestAmount {
				return true
			}
		}
		return false
	}
	if slices.ContainsFunc(spec.Containers, large) || slices.ContainsFunc(spec.InitContainers, large) {
		total := resourcehelper.PodRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{})
		c.amounts(path.Key("*").Child("resources", "requests"), total)
	}
}

func (c *checker) podStatus(path *field.Path, status *corev1.PodStatus) {
	for i := range status.ContainerStatuses {
		at, container := path.Child("containerStatuses").Index(i), &status.ContainerStatuses[i]
		c.amounts(at.Child("allocatedResources"), container.AllocatedResources)
		c.requirements(at.Child("resources"), container.Resources)
	}
}

func (c *checker) requirements(path *field.Path, requirements *corev1.ResourceRequirements) {
	if requirements == nil {
		return
	}
	// Limits come first, since requests may be mere copies of them.
	c.amounts(path.Child("limits"), requirements.Limits)
	c.amounts(path.Child("requests"), requirements.Requests)
	var misspelt []string
	for _, amounts := range []corev1.ResourceList{requirements.Limits, requirements.Requests} {
		for name := range amounts {
			if !isContainerResource(name) {
				misspelt = append(misspelt, string(name))
			}
		}
	}
	if misspelt != nil {
		c.invalid(path, slices.Min(misspelt), "a resource must be cpu, memory, ephemeral-storage, hugepages-SIZE or DOMAIN/NAME")
	}
}

// isContainerResource matters because the scheduler ignores a name such as "memroy".
func isContainerResource(name corev1.ResourceName) bool {
	switch name {
	case corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage:
		return true
	}
	return strings.Contains(string(name), "/") || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func (c *checker) ephemeral(spec *field.Path, index int, source *corev1.EphemeralVolumeSource) {
	if source == nil {
		return
	}
	at := spec.Child("volumes").Index(index).Child("ephemeral", "volumeClaimTemplate")
	if source.VolumeClaimTemplate == nil {
		c.faults = append(c.faults, field.Required(at, ""))
		return
	}
	c.claim(at.Child("spec"), &source.VolumeClaimTemplate.Spec)
}

func (c *checker) affinity(path *field.Path, affinity *corev1.Affinity) {
	const required = "requiredDuringSchedulingIgnoredDuringExecution"
	if affinity == nil {
		return
	}
	if rules := affinity.NodeAffinity; rules != nil {
		c.nodeSelector(path.Child("nodeAffinity", required), rules.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if rules := affinity.PodAffinity; rules != nil {
		c.podTerms(path.Child("podAffinity"), rules.RequiredDuringSchedulingIgnoredDuringExecution, rules.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if rules := affinity.PodAntiAffinity; rules != nil {
		c.podTerms(path.Child("podAntiAffinity"), rules.RequiredDuringSchedulingIgnoredDuringExecution, rules.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

func (c *checker) nodeSelector(path *field.Path, selector *corev1.NodeSelector) {
	if selector == nil {
		return
	}
	if _, err := nodeaffinity.NewNodeSelector(selector); err != nil {
		c.invalid(path, field.OmitValueType{}, err.Error())
	}
}

func (c *checker) podTerms(path *field.Path, required []corev1.PodAffinityTerm, preferred []corev1.WeightedPodAffinityTerm) {
	for i := range required {
		c.podTerm(path.Child("requiredDuringSchedulingIgnoredDuringExecution").Index(i), &required[i])
	}
	for i := range preferred {
		c.podTerm(path.Child("preferredDuringSchedulingIgnoredDuringExecution").Index(i).Child("podAffinityTerm"), &preferred[i].PodAffinityTerm)
	}
}

func (c *checker) podTerm(path *field.Path, term *corev1.PodAffinityTerm) {
	c.selector(path.Child("labelSelector"), term.LabelSelector)
	c.selector(path.Child("namespaceSelector"), term.NamespaceSelector)
	c.topologyKey(path, term.TopologyKey)
}

func (c *checker) spread(path *field.Path, rule *corev1.TopologySpreadConstraint) {
	c.selector(path.Child("labelSelector"), rule.LabelSelector)
	c.topologyKey(path, rule.TopologyKey)
	oneOf(c, path.Child("whenUnsatisfiable"), rule.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
	if rule.MaxSkew < 1 {
		c.invalid(path.Child("maxSkew"), rule.MaxSkew, "must be at least 1")
	}
	c.notNegative(path.Child("minDomains"), rule.MinDomains)
}

func (c *checker) topologyKey(rule *field.Path, key string) {
	if key == "" {
		c.faults = append(c.faults, field.Required(rule.Child("topologyKey"), ""))
	}
}

func (c *checker) toleration(path *field.Path, toleration *corev1.Toleration) {
	if toleration.Operator != "" {
		oneOf(c, path.Child("operator"), toleration.Operator, corev1.TolerationOpExists, corev1.TolerationOpEqual, corev1.TolerationOpLt, corev1.TolerationOpGt)
	}
	if toleration.Effect != "" {
		c.effect(path.Child("effect"), toleration.Effect)
	}
}

func (c *checker) effect(path *field.Path, effect corev1.TaintEffect) {
	oneOf(c, path, effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
}

func oneOf[T ~string](c *checker, path *field.Path, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		c.faults = append(c.faults, field.NotSupported(path, value, allowed))
	}
}
