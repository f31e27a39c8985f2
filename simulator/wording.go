package simulator

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/tandem/tandem/simulator/internal/topology"
)

// wording puts amounts and names on a refusal, which the plugins' own messages lack.
type wording struct {
	sim   *Simulator
	pod   *corev1.Pod
	class *Class
	node  *Node
	noun  string
}

// describe returns an empty message where the plugin's own says as much.
func (w wording) describe(plugin string) (message, remedy string) {
	switch plugin {
	case names.NodeResourcesFit:
		return w.resources()
	case names.TaintToleration:
		return w.taint()
	case names.NodeAffinity:
		return w.selection()
	case names.NodePorts:
		return w.ports()
	case names.NodeVolumeLimits:
		return w.attachLimit()
	case names.VolumeBinding, names.VolumeZone:
		return w.volumeTopology()
	case names.PodTopologySpread:
		return w.spread()
	case names.InterPodAffinity:
		return w.affinity()
	}
	return "", ""
}

func (w wording) resources() (message, remedy string) {
	var messages, remedies []string
	for name, amount := range w.class.need.All() {
		free := w.node.Free(name)
		_, declared := w.node.Object().Status.Allocatable[name]
		switch need := FormatAmount(name, amount); {
		case amount <= free:
		case name == corev1.ResourcePods:
			messages = append(messages, fmt.Sprintf("needs a pod slot; %s has all %d taken", w.noun, w.node.Allocatable(name)))
			remedies = append(remedies, "raise the node's pod limit")
		case !declared && !strings.Contains(string(name), "/"):
			messages = append(messages, fmt.Sprintf("needs %s %s; how much %s has is unknown", need, name, w.noun))
			remedies = append(remedies, fmt.Sprintf("declare %s in the group's template", name))
		case w.node.Allocatable(name) == 0:
			messages = append(messages, fmt.Sprintf("needs %s %s; %s has none", need, name, w.noun))
			remedies = append(remedies, fmt.Sprintf("use a node that has %s", name))
		default:
			messages = append(messages, fmt.Sprintf("needs %s %s; %s has %s free", need, name, w.noun, FormatAmount(name, free)))
			remedies = append(remedies, fmt.Sprintf("lower the %s request by %s, or use a larger node", name, FormatAmount(name, amount-free)))
		}
	}
	return strings.Join(messages, ", and "), strings.Join(remedies, "; ")
}

func (w wording) taint() (message, remedy string) {
	taint := topology.UntoleratedTaint(w.pod, w.node.Object())
	if taint == nil {
		return "", ""
	}
	return fmt.Sprintf("%s has the taint %s, which the pod does not tolerate", w.noun, taint.ToString()), "tolerate " + taint.ToString()
}

func (w wording) selection() (message, remedy string) {
	var required *corev1.NodeSelector
	if a := w.pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		required = a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	var needs, has []string
	for _, key := range slices.Sorted(maps.Keys(w.pod.Spec.NodeSelector)) {
		if value, ok := w.node.Object().Labels[key]; !ok || value != w.pod.Spec.NodeSelector[key] {
			needs, has = append(needs, key+"="+w.pod.Spec.NodeSelector[key]), append(has, w.label(key))
		}
	}
	if need, have := w.unmet(required); need != "" {
		needs, has = append(needs, need), append(has, have)
	}
	if len(needs) == 0 {
		return "", ""
	}
	need := strings.Join(needs, " and ")
	return fmt.Sprintf("needs %s; %s has %s", need, w.noun, strings.Join(has, " and ")), fmt.Sprintf("use a node with %s, or relax the pod's node selection", need)
}

// unmet words the first failing requirement of each term, if no term matches.
func (w wording) unmet(selector *corev1.NodeSelector) (need, have string) {
	if selector == nil {
		return "", ""
	}
	var needs, has []string
	for _, term := range selector.NodeSelectorTerms {
		if w.meets(term) {
			return "", ""
		}
		at := slices.IndexFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return !w.meets(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{r}})
		})
		if at >= 0 {
			needs, has = append(needs, formatRequirement(term.MatchExpressions[at])), append(has, w.label(term.MatchExpressions[at].Key))
		} else if len(term.MatchFields) > 0 {
			needs, has = append(needs, formatRequirement(term.MatchFields[0])), append(has, "another name")
		}
	}
	return strings.Join(needs, " or "), strings.Join(slices.Compact(has), " and ")
}

func (w wording) meets(term corev1.NodeSelectorTerm) bool {
	match, _ := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}).Match(w.node.Object())
	return match
}

func (w wording) label(key string) string {
	value, ok := w.node.Object().Labels[key]
	switch {
	case !ok:
		return "no " + key + " label"
	case key == corev1.LabelHostname:
		return "another hostname"
	}
	return key + "=" + value
}

func formatRequirement(r corev1.NodeSelectorRequirement) string {
	switch {
	case r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1:
		return r.Key + "=" + r.Values[0]
	case r.Operator == corev1.NodeSelectorOpExists:
		return "a " + r.Key + " label"
	case r.Operator == corev1.NodeSelectorOpDoesNotExist:
		return "no " + r.Key + " label"
	}
	return fmt.Sprintf("%s %s (%s)", r.Key, strings.ToLower(string(r.Operator)), strings.Join(r.Values, ", "))
}

func (w wording) ports() (message, remedy string) {
	for _, port := range schedulerutil.GetHostPorts(w.pod) {
		if w.sim.fullInfo(w.node).UsedPorts.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort) {
			return fmt.Sprintf("needs host port %d/%s, which is taken on %s", port.HostPort, port.Protocol, w.noun), "use another host port, or none"
		}
	}
	return "", ""
}

func (w wording) attachLimit() (message, remedy string) {
	needs, used, limits := w.sim.Attachments(w.pod), w.sim.attachedTo(w.node), w.node.AttachLimits()
	for _, driver := range slices.Sorted(maps.Keys(needs)) {
		if limit, ok := limits[driver]; ok && used[driver]+needs[driver] > limit {
			return fmt.Sprintf("needs %d %s attachments; %s has %d of %d free", needs[driver], driver, w.noun, max(0, limit-used[driver]), limit),
				"use a node with a higher attach limit, or fewer volumes"
		}
	}
	return "", ""
}

func (w wording) volumeTopology() (message, remedy string) {
	for key, claim := range w.sim.volumes.claimsOf(w.pod) {
		if claim == nil {
			return "", "create the claim " + key.String()
		}
		if class := storagehelpers.GetPersistentVolumeClaimClass(claim); claim.Spec.VolumeName == "" && w.sim.volumes.provisioner[class] == "" {
			return fmt.Sprintf("its claim is unbound and the StorageClass %q is unknown", class), "give the claim a StorageClass that exists"
		} else if claim.Spec.VolumeName == "" && w.sim.volumes.immediate[class] {
			return "its claim is unbound, and its StorageClass binds without waiting for a node", "read the events of the claim " + key.String()
		}
		if volume := w.sim.volumes.volumes[claim.Spec.VolumeName]; volume != nil && volume.Spec.NodeAffinity != nil {
			if need, have := w.unmet(volume.Spec.NodeAffinity.Required); need != "" {
				return fmt.Sprintf("its volume needs %s; %s has %s", need, w.noun, have), "use a node with " + need
			}
		}
	}
	return "", ""
}

func (w wording) spread() (message, remedy string) {
	for _, spread := range w.class.rules.Spreads {
		if !spread.Violated(w.node.entry) {
			continue
		}
		count, labelled := spread.Count(w.node.entry)
		if !labelled {
			return fmt.Sprintf("spreads over %s, a label that %s lacks", spread.Key, w.noun), "label the node with " + spread.Key
		}
		domain := w.label(spread.Key)
		if spread.Key == corev1.LabelHostname {
			domain = w.noun
		}
		message = fmt.Sprintf("%s has %d matching pods against %d in the emptiest domain; maxSkew is %d", domain, count, spread.Floor(), spread.MaxSkew)
		if domains := len(spread.Samples(spread.MinDomains)); domains < spread.MinDomains {
			message += fmt.Sprintf(", and only %d of minDomains %d exist", domains, spread.MinDomains)
		}
		return message, "make room in the emptiest " + spread.Key + " domain, or raise maxSkew"
	}
	return "", ""
}

func (w wording) affinity() (message, remedy string) {
	if other, key := w.class.rules.Repeller(w.node.entry); other != nil {
		place := w.label(key)
		if key == corev1.LabelHostname {
			place = w.noun
		}
		return fmt.Sprintf("anti-affinity keeps it apart from %s/%s, which %s holds", other.Namespace, other.Name, place),
			"add another " + key + " domain, or make the anti-affinity preferred"
	}
	if terms := fwk.GetPodAffinityTerms(w.pod.Spec.Affinity); len(terms) > 0 && w.class.rules.Obstacle(w.node.entry) != topology.NoObstacle {
		return fmt.Sprintf("needs a pod matching %s in the same %s; %s has none", metav1.FormatLabelSelector(terms[0].LabelSelector), terms[0].TopologyKey, w.noun),
			"make room beside such a pod, or make the affinity preferred"
	}
	return "", ""
}

// FormatAmount writes an amount in the scheduler's units as people write
// quantities. Sizes that are no whole number of MiB are rounded down to one.
func FormatAmount(name corev1.ResourceName, amount int64) string {
	const mebi, gibi = 1 << 20, 1 << 30
	isBytes := name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
	switch {
	case name == corev1.ResourceCPU && amount%1000 == 0:
		return strconv.FormatInt(amount/1000, 10)
	case name == corev1.ResourceCPU:
		return strconv.FormatInt(amount, 10) + "m"
	case isBytes && amount >= gibi && amount%gibi == 0:
		return strconv.FormatInt(amount/gibi, 10) + "Gi"
	case isBytes && amount >= mebi:
		return strconv.FormatInt(amount/mebi, 10) + "Mi"
	}
	return strconv.FormatInt(amount, 10)
}
