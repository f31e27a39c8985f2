package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

// operationTimeout bounds one Refresh or one change of size.
const operationTimeout = time.Minute

func managementConfig(config Config) (*rest.Config, error) {
	switch {
	case config.CloudConfig != "":
		management, err := clientcmd.BuildConfigFromFlags("", config.CloudConfig)
		if err != nil {
			return nil, fmt.Errorf("--cloud-config=%s: %w", config.CloudConfig, err)
		}
		return management, nil
	case config.CloudConfigAuthoritative:
		return rest.InClusterConfig()
	case config.Workload == nil:
		return nil, errors.New("the clusterapi provider needs a cluster: name the management cluster's kubeconfig with --cloud-config")
	default:
		return rest.CopyConfig(config.Workload), nil
	}
}

// management reads and writes Cluster API's objects.
type management struct {
	client dynamic.Interface
	mapper meta.ResettableRESTMapper
	group  apiGroup
	// resources has the kinds that the cluster serves.
	resources map[string]schema.GroupVersionResource
}

// newManagement finds the kinds' resources in that version, or in the preferred one if it is empty.
func newManagement(client dynamic.Interface, mapper meta.ResettableRESTMapper, group apiGroup, version string) (*management, error) {
	m := &management{client: client, mapper: mapper, group: group, resources: map[string]schema.GroupVersionResource{}}
	for _, kind := range []string{kindMachine, kindSet, kindDeployment, kindPool} {
		mapping, err := mapper.RESTMapping(schema.GroupKind{Group: string(group), Kind: kind}, strings.Fields(version)...)
		if meta.IsNoMatchError(err) && (kind == kindDeployment || kind == kindPool) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("looking for Cluster API in the management cluster: %w", err)
		}
		m.resources[kind] = mapping.Resource
	}
	return m, nil
}

func (m *management) objects(kind, namespace string) dynamic.ResourceInterface {
	return m.client.Resource(m.resources[kind]).Namespace(namespace)
}

// list reads afresh. A kind that is not served has no objects, and an object
// that cannot be decoded costs only itself.
func list[T any](ctx context.Context, m *management, kind, namespace, selector string) ([]*T, error) {
	if _, served := m.resources[kind]; !served {
		return nil, nil
	}
	found, err := m.objects(kind, namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("listing %ss: %w", kind, err)
	}
	values := make([]*T, 0, len(found.Items))
	for i := range found.Items {
		value, err := decode[T](&found.Items[i])
		if err != nil {
			klog.FromContext(ctx).Error(err, "Skipping a Cluster API object")
			continue
		}
		values = append(values, value)
	}
	return values, nil
}

func (m *management) infrastructure(ctx context.Context, namespace string, ref reference) (infrastructure, error) {
	legacy := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	mapping, err := m.mapper.RESTMapping(schema.GroupKind{Group: cmp.Or(ref.APIGroup, legacy.Group), Kind: ref.Kind})
	if err != nil {
		m.mapper.Reset() // Its CRD may be installed by the next attempt.
		return infrastructure{}, err
	}
	object, err := m.client.Resource(mapping.Resource).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return infrastructure{}, err
	}
	infra, err := decode[infrastructure](object)
	if err != nil {
		return infrastructure{}, apierrors.NewBadRequest(err.Error())
	}
	return *infra, nil
}

// lasting reports whether asking again soon will not help.
func lasting(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) || meta.IsNoMatchError(err)
}

// annotate sets a Machine's annotation, or removes it if value is empty. It
// updates instead of patching, since that is the right Cluster Autoscaler has.
func (m *management) annotate(ctx context.Context, target *machine, key, value string) error {
	machines := m.objects(kindMachine, target.Namespace)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := machines.Get(ctx, target.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		annotated := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
		if metav1.SetMetaDataAnnotation(&annotated, key, value); value == "" {
			delete(annotated.Annotations, key)
		}
		object.SetAnnotations(annotated.Annotations)
		_, err = machines.Update(ctx, object, metav1.UpdateOptions{})
		return err
	})
}
