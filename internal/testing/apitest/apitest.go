// Package apitest is an API server for tests that needs no socket, so that it works on a virtual clock.
package apitest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/source/metrics"
)

// Server answers the paths that it has been given, and 404 otherwise.
type Server struct {
	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	requests []string
}

// New returns a Server and a client of it.
func New(t testing.TB) (*Server, *metrics.Client) {
	t.Helper()
	s := &Server{handlers: map[string]http.HandlerFunc{}}
	client, err := metrics.NewClient(&rest.Config{Host: "http://127.0.0.1", Transport: s})
	if err != nil {
		t.Fatal(err)
	}
	return s, client
}

// Handle sets or replaces the handler of a path.
func (s *Server) Handle(path string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[path] = handler
}

// Answer makes a path return a fixed body.
func (s *Server) Answer(path, body string) {
	s.Handle(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
}

// Hang makes a path never answer.
func (s *Server) Hang(path string) {
	s.Handle(path, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
}

// Serve adds a group to discovery, with these kinds.
func (s *Server) Serve(group, version string, kinds ...string) {
	var resources []string
	for _, kind := range kinds {
		resources = append(resources, fmt.Sprintf(`{"name": "%ss", "kind": %q}`, strings.ToLower(kind), kind))
	}
	s.Answer("/apis/"+group, fmt.Sprintf(`{"preferredVersion": {"version": %q}}`, version))
	s.Answer("/apis/"+group+"/"+version, `{"resources": [`+strings.Join(resources, ",")+`]}`)
}

// Requests gives those so far that contain some text, as "METHOD PATH?QUERY".
func (s *Server) Requests(containing string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []string
	for _, request := range s.requests {
		if strings.Contains(request, containing) {
			found = append(found, request)
		}
	}
	return found
}

// RoundTrip implements http.RoundTripper.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.requests = append(s.requests, strings.TrimSuffix(r.Method+" "+r.URL.Path+"?"+r.URL.RawQuery, "?"))
	handler := s.handlers[r.URL.Path]
	s.mu.Unlock()
	if handler == nil {
		handler = http.NotFound
	}
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	handler(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

// Autoscaler returns a WorkloadAutoscaler of the Deployment default/NAME, with these YAML fields in its spec.
func Autoscaler(t testing.TB, name string, fields ...string) *hpa.Autoscaler {
	t.Helper()
	a := &hpa.Autoscaler{}
	a.Namespace, a.Name, a.UID = "default", name, "uid"
	base := "{maxReplicas: 100, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: " + name + "}}"
	for _, field := range append([]string{base}, fields...) {
		if err := yaml.UnmarshalStrict([]byte(field), &a.Spec); err != nil {
			t.Fatal(err)
		}
	}
	a.Default()
	return a
}
