package drain

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// What a successor must know about a removal is written on the node itself, in
// the same update as the change that it describes.
const (
	// cordonAnnotation is "true" if Tandem cordoned the node, and "false" if it only tainted it.
	cordonAnnotation = "tandem.autoscaling/cordoned"
	// deletingAnnotation is set before the cloud is asked to delete the machine.
	deletingAnnotation = "tandem.autoscaling/deletion-requested"
)

const (
	callTimeout = 15 * time.Second
	callTries   = 3
	callPause   = time.Second
)

// calledOff is a reason to keep a node that asking again would not change.
type calledOff string

func (c calledOff) Error() string { return string(c) }

const (
	errReplaced        calledOff = "the node was replaced by another of the same name"
	errAlreadyDeleting calledOff = "the cloud was already asked to delete the node"
)

// persist repeats an API call that fails for a reason that may pass.
func persist(ctx context.Context, call func(context.Context) error) error {
	for try := 1; ; try++ {
		bounded, cancel := context.WithTimeout(ctx, callTimeout)
		err := call(bounded)
		cancel()
		_, final := errors.AsType[calledOff](err)
		if err == nil || final || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || try == callTries || !sleep(ctx, callPause) {
			return err
		}
	}
}

// edit changes this very node, and not a namesake.
func (d *Drainer) edit(ctx context.Context, node *corev1.Node, change func(*corev1.Node) (bool, error)) error {
	return persist(ctx, func(ctx context.Context) error {
		return editNode(ctx, d.Client, node.Name, func(fresh *corev1.Node) (bool, error) {
			if fresh.UID != node.UID {
				return false, errReplaced
			}
			return change(fresh)
		})
	})
}

// taint keeps new pods off a node.
func (d *Drainer) taint(ctx context.Context, node *corev1.Node) error {
	return d.edit(ctx, node, func(fresh *corev1.Node) (bool, error) {
		if !addTaint(fresh, ToBeDeleted, d.Now()) {
			if metav1.HasAnnotation(fresh.ObjectMeta, deletingAnnotation) {
				return false, errAlreadyDeleting
			}
			return false, nil
		}
		delete(fresh.Annotations, deletingAnnotation)
		metav1.SetMetaDataAnnotation(&fresh.ObjectMeta, cordonAnnotation, "false")
		if d.Config.Cordon && !fresh.Spec.Unschedulable {
			fresh.Spec.Unschedulable, fresh.Annotations[cordonAnnotation] = true, "true"
		}
		return true, nil
	})
}

// untaint undoes taint, and reports whether there was anything to undo. A node
// whose deletion was requested stays tainted unless it is known to have survived.
func (d *Drainer) untaint(ctx context.Context, node *corev1.Node, survived bool) (changed bool, err error) {
	err = d.edit(ctx, node, func(fresh *corev1.Node) (bool, error) {
		if metav1.HasAnnotation(fresh.ObjectMeta, deletingAnnotation) && !survived {
			return false, nil
		}
		cordoned, ours := fresh.Annotations[cordonAnnotation]
		if changed = removeTaint(fresh, ToBeDeleted) || ours; !changed {
			return false, nil
		}
		// A taint without the annotation is Cluster Autoscaler's, which cordons by the same flag.
		if cordoned == "true" || !ours && d.Config.Cordon {
			fresh.Spec.Unschedulable = false
		}
		removeTaint(fresh, DeletionCandidate)
		delete(fresh.Annotations, cordonAnnotation)
		delete(fresh.Annotations, deletingAnnotation)
		return true, nil
	})
	if apierrors.IsNotFound(err) || errors.Is(err, errReplaced) {
		return false, nil
	}
	return changed, err
}
