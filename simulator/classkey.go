package simulator

import (
	"encoding/binary"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	"k8s.io/component-helpers/storage/ephemeral"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// podTraits are the facts found while keying a pod that decide how it is checked.
type podTraits struct {
	requests     Resources
	devices      int64
	usesVolumes  bool
	usesDevices  bool
	sharesClaims bool
}

// keyWriter builds a key in which no two different inputs look alike.
type keyWriter []byte

func (w *keyWriter) text(fields ...string) {
	for _, field := range fields {
		*w = append(binary.AppendUvarint(*w, uint64(len(field))), field...)
	}
}

func (w *keyWriter) number(n int64) { *w = binary.AppendVarint(*w, n) }

// message is an API type with generated protobuf code, which sorts its maps.
type message interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

func (w *keyWriter) message(tag string, m message) {
	size := m.Size()
	w.text(tag)
	w.number(int64(size))
	start := len(*w)
	*w = slices.Grow(*w, size)[:start+size]
	_, _ = m.MarshalToSizedBuffer((*w)[start:]) // fails only on a short buffer
}

// classKey writes everything that a Filter plugin reads of a pod. The first
// nodeKeyLength bytes are what it asks of the Node object alone.
func (s *Simulator) classKey(buffer []byte, pod *corev1.Pod, spread []corev1.TopologySpreadConstraint) (key []byte, nodeKeyLength int, traits podTraits) {
	w := keyWriter(buffer)
	if plugins := s.pluginsOf(pod); plugins != s.plugins[0] {
		w.text("profile", plugins.schedulerName)
	}
	writeNodeKey(&w, pod)
	nodeKeyLength = len(w)

	w.text("namespace", pod.Namespace)
	for _, label := range s.classes.labelKeys {
		if value, ok := pod.Labels[label]; ok {
			w.text("label", label, value)
		}
	}
	traits.requests = Requests(pod)
	for name, amount := range traits.requests.All() {
		w.text("request", string(name))
		w.number(amount)
	}
	for name := range traits.requests.extended {
		traits.usesDevices = traits.usesDevices || s.devices.backs(name)
	}
	for _, port := range schedulerutil.GetHostPorts(pod) {
		w.text("port", port.HostIP, string(port.Protocol))
		w.number(int64(port.HostPort))
	}
	for _, term := range fwk.GetPodAffinityTerms(pod.Spec.Affinity) {
		w.message("affinity", &term)
	}
	for _, term := range fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity) {
		w.message("antiAffinity", &term)
	}
	for i := range spread {
		w.message("spread", &spread[i])
	}
	s.writeVolumes(&w, pod, &traits)
	s.writeDevices(&w, pod, &traits)
	return w, nodeKeyLength, traits
}

// oldestVersion takes no declared feature for granted.
var oldestVersion = version.MajorMinor(0, 0)

func writeNodeKey(w *keyWriter, pod *corev1.Pod) {
	spec := &pod.Spec
	w.text(spec.NodeName)
	if len(spec.NodeSelector) > 0 {
		for _, label := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
			w.text("selector", label, spec.NodeSelector[label])
		}
	}
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		w.message("nodeAffinity", a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	for _, t := range spec.Tolerations {
		w.text("toleration", t.Key, string(t.Operator), t.Value, string(t.Effect))
	}
	features, err := nodedeclaredfeatures.DefaultFramework.InferForPodScheduling(&nodedeclaredfeatures.PodInfo{Spec: spec}, oldestVersion)
	if err == nil && !features.IsEmpty() {
		w.text("features", features.String())
	}
}

// writeVolumes writes the shape of each claim, and its name only where the name matters.
func (s *Simulator) writeVolumes(w *keyWriter, pod *corev1.Pod, traits *podTraits) {
	for key, claim := range s.volumes.claimsOf(pod) {
		traits.usesVolumes = true
		if claim == nil || claim.DeletionTimestamp != nil || claim.Status.Phase == corev1.ClaimLost {
			w.text("brokenClaim", key.Name)
			continue
		}
		if s.volumes.users[key] > 0 || s.classes.wanted[claimRef{key, false}] > 1 {
			traits.sharesClaims = true
			w.text("sharedClaim", key.Name)
		}
		s.writeClaimShape(w, claim)
	}
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.Ephemeral != nil {
			claim := s.volumes.claims[types.NamespacedName{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, volume)}]
			if claim != nil && ephemeral.VolumeIsForPod(pod, claim) != nil {
				w.text("foreignClaim", claim.Name)
			}
		}
	}
	for volume := range inlineDisks(pod) {
		traits.usesVolumes = true
		w.message("disk", &volume.VolumeSource)
	}
}

func (s *Simulator) writeClaimShape(w *keyWriter, claim *corev1.PersistentVolumeClaim) {
	if claim.Spec.VolumeName == "" {
		w.message("unbound", &claim.Spec)
		w.text(storagehelpers.GetPersistentVolumeClaimClass(claim), claim.Annotations[storagehelpers.AnnSelectedNode])
		if s.volumes.promised[keyOf(claim)] {
			w.text("promised", claim.Name)
		}
		return
	}
	volume := s.volumes.volumes[claim.Spec.VolumeName]
	if volume == nil {
		w.text("missingVolume", claim.Spec.VolumeName)
		return
	}
	_, complete := claim.Annotations[storagehelpers.AnnBindCompleted]
	w.text("bound", s.volumes.driverOf(claim), strconv.FormatBool(complete))
	if volume.Spec.NodeAffinity != nil {
		w.message("volumeAffinity", volume.Spec.NodeAffinity)
	}
	for _, label := range []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion} {
		w.text(volume.Labels[label])
	}
}

func (s *Simulator) writeDevices(w *keyWriter, pod *corev1.Pod, traits *podTraits) {
	if len(pod.Spec.ResourceClaims) == 0 {
		return
	}
	traits.usesDevices = true
	w.text("deviceClaims", strconv.Itoa(len(pod.Spec.ResourceClaims)))
	for key := range deviceClaimsOf(pod) {
		claim := s.devices.store.Claim(key)
		if claim == nil || claim.DeletionTimestamp != nil || claim.Status.Allocation != nil || s.classes.wanted[claimRef{key, true}] > 1 {
			traits.sharesClaims = true
			w.text("namedDevices", key.Name)
			continue
		}
		w.message("devices", &claim.Spec)
		for _, request := range claim.Spec.Devices.Requests {
			if request.Exactly != nil {
				traits.devices += max(1, request.Exactly.Count)
			}
		}
	}
}
