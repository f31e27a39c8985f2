// Package moto runs moto, an independent AWS emulator, on loopback for tests. It
// speaks to it without the AWS SDK, which is slow to link.
package moto

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Region is where the emulated resources are.
const Region = "us-east-1"

const patience = 3 * time.Minute

// Server is a running emulator.
type Server struct{ URL string }

// Start runs moto_server until the test ends. Without it on PATH the test is
// skipped, or fails if TANDEM_REQUIRE_TOOLS is 1.
func Start(t *testing.T) *Server {
	t.Helper()
	path, err := exec.LookPath("moto_server")
	if err != nil && os.Getenv("TANDEM_REQUIRE_TOOLS") != "1" {
		t.Skip("skipped: moto_server is not on PATH")
	}
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := listener.Addr().String()
	must(t, listener.Close())

	images := filepath.Join(t.TempDir(), "images.json")
	must(t, os.WriteFile(images, []byte(imageList), 0o600))
	host, port, _ := net.SplitHostPort(address)
	server := &Server{URL: "http://" + address}
	cmd := exec.CommandContext(t.Context(), path, "--host", host, "--port", port)
	// Python's SDK takes an empty profile for the name of one.
	cmd.Env = slices.DeleteFunc(slices.Concat(os.Environ(), Environment(server.URL), []string{"MOTO_AMIS_PATH=" + images}),
		func(pair string) bool { return strings.HasPrefix(pair, "AWS_PROFILE=") })
	var log strings.Builder
	cmd.Stderr = &log
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Wait() // The test's end has killed it.
		if t.Failed() {
			t.Logf("the end of moto's log:\n%s", log.String()[max(log.Len()-2000, 0):])
		}
	})

	must(t, wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil, nil
	}))
	return server
}

// Environment returns the NAME=VALUE pairs that confine the AWS SDK to an
// endpoint and to dummy credentials, whatever the developer has set up.
func Environment(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint, "AWS_ENDPOINT_URL_AUTO_SCALING=" + endpoint, "AWS_ENDPOINT_URL_EC2=" + endpoint,
		"AWS_ENDPOINT_URL_EKS=" + endpoint, "AWS_ENDPOINT_URL_PRICING=" + endpoint, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_REGION=" + Region, "AWS_ACCESS_KEY_ID=testing", "AWS_SECRET_ACCESS_KEY=testing", "AWS_SESSION_TOKEN=",
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_PROFILE=",
	}
}

// Query calls an action of EC2 or Auto Scaling, and decodes the reply into result unless that is nil.
func (s *Server) Query(t *testing.T, service, action string, params map[string]string, result any) {
	t.Helper()
	versions := map[string]string{"ec2": "2016-11-15", "autoscaling": "2011-01-01"}
	form := url.Values{"Action": {action}, "Version": {versions[service]}}
	for name, value := range params {
		form.Set(name, value)
	}
	reply := s.Post(t, service, "/", "application/x-www-form-urlencoded", form.Encode())
	if result != nil {
		must(t, xml.Unmarshal(reply, result))
	}
}

// Post sends a request that must succeed. The emulator picks the service by the
// credential's scope, and checks no signature.
func (s *Server) Post(t *testing.T, service, path, contentType, body string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=testing/20260101/%s/%s/aws4_request, SignedHeaders=host, Signature=0", Region, service))
	response, err := (&http.Client{Timeout: patience}).Do(request)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	must(t, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("moto answered %s to %s: %s", response.Status, body, reply)
	}
	return reply
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("moto: %v", err)
	}
}
