package worldtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/world"
)

// RESTConfig reaches, without a socket, what the replicas driver uses: discovery,
// the external metrics API, ReplicaSets' scale and autoscalers' status.
func (p *Process) RESTConfig() *rest.Config {
	return &rest.Config{Host: "http://127.0.0.1", Transport: transport{p}}
}

type transport struct{ p *Process }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := t.serve(request)
	code := http.StatusOK
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		answer, code = status, int(status.Code)
	} else if err != nil {
		return nil, err
	}
	body, err := json.Marshal(answer)
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(body))}, err
}

// serve returns the object to answer with.
func (t transport) serve(request *http.Request) (any, error) {
	location := request.URL.Path
	name := path.Base(path.Dir(location))
	switch {
	case location == "/apis/apps":
		return metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1"}}}, nil
	case location == "/apis/apps/v1":
		return metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "replicasets", Kind: "ReplicaSet"}}}, nil
	case location == "/apis/"+externalv1beta1.GroupName:
		return metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1beta1"}}}, nil
	case strings.Contains(location, externalv1beta1.GroupName):
		return t.metric(request)
	case strings.HasSuffix(location, "/scale"):
		return t.scale(request, name)
	case strings.HasSuffix(location, "/status"):
		return struct{}{}, t.patchStatus(request, name)
	default:
		return nil, apierrors.NewNotFound(schema.GroupResource{}, location)
	}
}

func (t transport) metric(request *http.Request) (externalv1beta1.ExternalMetricValueList, error) {
	return world.Send(request.Context(), t.p.link, Call{Verb: GetMetric}, func(int) (list externalv1beta1.ExternalMetricValueList, _ error) {
		if value, age, found := t.p.world.Metric(); found {
			list.Items = []externalv1beta1.ExternalMetricValue{{Value: resource.MustParse(value), Timestamp: metav1.NewTime(time.Now().Add(-age))}}
		}
		return list, nil
	})
}

func (t transport) scale(request *http.Request, name string) (autoscalingv1.Scale, error) {
	call := Call{Verb: GetScale, Name: name}
	var sent autoscalingv1.Scale
	if request.Method == http.MethodPut {
		if err := json.NewDecoder(request.Body).Decode(&sent); err != nil {
			return sent, err
		}
		call.Verb, call.Count = PutScale, int(sent.Spec.Replicas)
	}
	return world.Send(request.Context(), t.p.link, call, func(int) (autoscalingv1.Scale, error) {
		w := t.p.world
		if call.Verb == PutScale {
			if sent.ResourceVersion != find(w.ReplicaSets, name).ResourceVersion {
				return sent, Conflict(name)
			}
			w.SetReplicas(fixture.Namespace, cluster.KindReplicaSet, name, sent.Spec.Replicas)
		}
		workload := find(w.ReplicaSets, name)
		return autoscalingv1.Scale{
			ObjectMeta: workload.ObjectMeta,
			Spec:       autoscalingv1.ScaleSpec{Replicas: *workload.Spec.Replicas},
			Status:     autoscalingv1.ScaleStatus{Replicas: workload.Status.Replicas, Selector: "app=" + name},
		}, nil
	})
}

func (t transport) patchStatus(request *http.Request, name string) error {
	var operations []struct{ Value json.RawMessage }
	var status hpa.Status
	if err := json.NewDecoder(request.Body).Decode(&operations); err != nil {
		return err
	}
	if err := json.Unmarshal(operations[len(operations)-1].Value, &status); err != nil {
		return err
	}
	return t.p.link(request.Context(), Call{Verb: PatchStatus, Name: name}, func(int) error {
		changed := *find(t.p.world.Autoscalers, name)
		changed.Status = status
		fixture.Insert(&t.p.world.Autoscalers, &changed)
		return nil
	})
}
