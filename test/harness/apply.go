package harness

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
)

// Apply creates or updates the objects of a YAML stream, in the default
// namespace unless they name one. A status is applied too.
func (c *Cluster) Apply(manifests string) {
	c.t.Helper()
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096)
	for {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return
		}
		Must(c.t, err)
		if len(object.Object) > 0 {
			c.apply(&object)
		}
	}
}

// ApplyFile is Apply for a file. See Path for files of the repository.
func (c *Cluster) ApplyFile(path string) {
	c.t.Helper()
	manifests, err := os.ReadFile(path)
	Must(c.t, err)
	c.Apply(string(manifests))
}

func (c *Cluster) apply(object *unstructured.Unstructured) {
	c.t.Helper()
	options := metav1.ApplyOptions{FieldManager: "harness", Force: true}
	resource := c.resourceFor(object)
	_, err := resource.Apply(c.t.Context(), object.GetName(), object, options)
	Must(c.t, err)
	if object.GetKind() == "Namespace" {
		c.awaitServiceAccount(object.GetName())
	}
	if status, _ := object.Object["status"].(map[string]any); len(status) > 0 && object.GetKind() != "CustomResourceDefinition" {
		// A kind with no status subresource has taken its status already.
		if _, err := resource.ApplyStatus(c.t.Context(), object.GetName(), object, options); !apierrors.IsNotFound(err) {
			Must(c.t, err)
		}
	}
}

// Create creates objects of built-in kinds, in the default namespace unless they name one.
func (c *Cluster) Create(objects ...runtime.Object) {
	c.t.Helper()
	for _, typed := range objects {
		var object unstructured.Unstructured
		Must(c.t, scheme.Scheme.Convert(typed, &object, nil))
		_, err := c.resourceFor(&object).Create(c.t.Context(), &object, metav1.CreateOptions{})
		Must(c.t, err)
	}
}

// resourceFor waits for a kind whose definition was applied a moment ago.
func (c *Cluster) resourceFor(object *unstructured.Unstructured) dynamic.ResourceInterface {
	c.t.Helper()
	kind := object.GroupVersionKind()
	var mapping *meta.RESTMapping
	c.Eventually(fmt.Sprintf("the cluster serves %s", kind), func() (err error) {
		if mapping, err = c.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			c.mapper.Reset()
		}
		return err
	})
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return c.Dynamic.Resource(mapping.Resource)
	}
	return c.Dynamic.Resource(mapping.Resource).Namespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
}

// ServeAPI puts a handler behind the aggregation layer, and waits until the API
// server passes requests on. The handler must answer /apis/GROUP/VERSION with an APIResourceList.
func (c *Cluster) ServeAPI(group, version string, handler http.Handler) {
	c.t.Helper()
	server := httptest.NewTLSServer(handler)
	c.t.Cleanup(server.Close)
	host, port, err := net.SplitHostPort(server.Listener.Addr().String())
	Must(c.t, err)
	c.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: %[1]s, namespace: kube-system}
spec: {type: ExternalName, externalName: %[2]q}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: %[5]s.%[4]s}
spec:
  service: {name: %[1]s, namespace: kube-system, port: %[3]s}
  group: %[4]s
  version: %[5]s
  insecureSkipTLSVerify: true
  groupPriorityMinimum: 100
  versionPriority: 100
`, "api-"+port, host, port, group, version))
	c.Eventually("the API server passes on "+group, func() error {
		_, err := c.Client.Discovery().ServerResourcesForGroupVersion(group + "/" + version)
		return err
	})
}
