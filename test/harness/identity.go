package harness

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// TandemUser is who Tandem acts as unless it is given an Identity. It may do anything.
const TandemUser = "tandem"

const (
	adminUser     = "admin"
	componentUser = "control-plane"

	auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, users: [` + adminUser + `, ` + componentUser + `, "system:apiserver"]}
- {level: Metadata}
`
)

// Identity is a user of the cluster.
type Identity struct {
	// User is the name in the audit log.
	User       string
	Kubeconfig string
}

// ServiceAccount returns the identity of an account that exists, with only the rights bound to it.
func (c *Cluster) ServiceAccount(namespace, name string) Identity {
	c.t.Helper()
	token, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(c.t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	Must(c.t, err)
	return Identity{User: "system:serviceaccount:" + namespace + ":" + name, Kubeconfig: c.kubeconfig(token.Status.Token)}
}

func newTokens() map[string]string {
	return map[string]string{adminUser: rand.Text(), componentUser: rand.Text(), TandemUser: rand.Text()}
}

func (c *Cluster) tokenFile() string {
	var rows strings.Builder
	for user, token := range c.tokens {
		fmt.Fprintf(&rows, "%s,%s,%[2]s,system:masters\n", token, user)
	}
	return WriteFile(c.t, "tokens.csv", rows.String())
}

func (c *Cluster) kubeconfig(token string) string {
	const name = "test"
	config, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + c.address, CertificateAuthority: c.authority.file}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	Must(c.t, err)
	return WriteFile(c.t, "kubeconfig", string(config))
}

// Request is one entry of the audit log.
type Request struct {
	Verb string
	// Resource is like "nodes" or "pods/eviction", and empty for discovery.
	Resource        string
	Namespace, Name string
	// Code is the HTTP status of the answer.
	Code int
}

// Requests returns what a user has asked of the API server. It needs Options.Audit.
func (c *Cluster) Requests(user string) []Request {
	c.t.Helper()
	if !c.options.Audit {
		c.t.Fatalf("the cluster was started without Options.Audit")
	}
	log, err := os.ReadFile(c.auditFile)
	Must(c.t, err)
	var requests []Request
	// The last line may be half written.
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var event auditv1.Event
		Must(c.t, json.Unmarshal(line, &event))
		if event.User.Username == user {
			requests = append(requests, requestOf(&event))
		}
	}
	return requests
}

// Writes returns a user's requests for a change, whether or not they were allowed.
func (c *Cluster) Writes(user string) []Request {
	c.t.Helper()
	return slices.DeleteFunc(c.Requests(user), func(r Request) bool { return r.Verb == "get" || r.Verb == "list" || r.Verb == "watch" })
}

func requestOf(event *auditv1.Event) Request {
	request := Request{Verb: event.Verb}
	if object := event.ObjectRef; object != nil {
		request.Resource = strings.TrimSuffix(object.Resource+"/"+object.Subresource, "/")
		request.Namespace, request.Name = object.Namespace, object.Name
	}
	if event.ResponseStatus != nil {
		request.Code = int(event.ResponseStatus.Code)
	}
	return request
}
