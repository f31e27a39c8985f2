package files

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// identity is an object's UID, and whether it had to be made up.
type identity struct {
	uid  types.UID
	made bool
}

// identities holds every object's identity.
type identities map[key]identity

// mendIdentities gives each object a UID of its own, and points references at
// them. Objects that were copied and renamed come with the same UID.
func mendIdentities(items []*item) {
	known, taken := make(identities, len(items)), make(map[types.UID]bool, len(items))
	for _, it := range items {
		id := identity{uid: it.object.GetUID()}
		if id.uid == "" || taken[id.uid] {
			id = identity{uid: it.key().uid(), made: true}
			it.object.SetUID(id.uid)
		}
		known[it.key()], taken[id.uid] = id, true
	}
	for _, it := range items {
		known.mendOwners(it)
		known.mendUsers(it)
	}
}

// uid is the same in every run.
func (k key) uid() types.UID {
	sum := sha256.Sum256([]byte(k.kind + "/" + k.namespace + "/" + k.name))
	return types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16]))
}

// resolve returns the UID that a reference should have. Between two stored
// objects a mismatch stands: the owner was deleted and made again.
func (known identities) resolve(from *item, target key, given types.UID) types.UID {
	id, found := known[target]
	if !found {
		id, found = known[key{target.kind, "", target.name}]
	}
	switch {
	case found && (given == "" || id.made || from.handWritten):
		return id.uid
	case given == "":
		return target.uid()
	}
	return given
}

func (known identities) mendOwners(it *item) {
	for i, owner := range it.object.GetOwnerReferences() {
		uid := known.resolve(it, key{owner.Kind, it.object.GetNamespace(), owner.Name}, owner.UID)
		// A sole owner that a person wrote down is meant as the controller.
		controls := it.handWritten && owner.Controller == nil && len(it.object.GetOwnerReferences()) == 1
		if uid == owner.UID && !controls {
			continue
		}
		// Live pods share their references.
		owners := slices.Clone(it.object.GetOwnerReferences())
		owners[i].UID = uid
		if controls {
			owners[i].Controller = new(true)
		}
		it.object.SetOwnerReferences(owners)
	}
}

// mendUsers mends the references from a volume to its claim, and from a device claim to its pods.
func (known identities) mendUsers(it *item) {
	switch o := it.object.(type) {
	case *corev1.PersistentVolume:
		if claim := o.Spec.ClaimRef; claim != nil && claim.UID != "" {
			claim.UID = known.resolve(it, key{"PersistentVolumeClaim", cmp.Or(claim.Namespace, metav1.NamespaceDefault), claim.Name}, claim.UID)
		}
	case *resourcev1.ResourceClaim:
		for i, user := range o.Status.ReservedFor {
			if user.Resource == "pods" {
				o.Status.ReservedFor[i].UID = known.resolve(it, key{"Pod", o.Namespace, user.Name}, user.UID)
			}
		}
	}
}
