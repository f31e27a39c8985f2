package harness

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/yaml"
)

const (
	vpaModule = "k8s.io/autoscaler/vertical-pod-autoscaler"
	// clusterAPIProgram is the module that builds Cluster API's controllers.
	clusterAPIProgram = "test/cmd/clusterapi"
)

// StartVPAWebhook installs the Vertical Pod Autoscaler's kinds, and returns once its webhook admits every new pod.
func (c *Cluster) StartVPAWebhook() {
	c.t.Helper()
	binary := Program(c.t, "test", "./cmd/vpawebhook", "vpa-webhook")
	c.ApplyFile(filepath.Join(moduleFolder(c.t, "test", vpaModule), "deploy", "vpa-v1-crd-gen.yaml"))
	url, authority := c.startWebhooks("vpa-webhook", binary, "-kubeconfig", c.Kubeconfig)
	c.Create(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "vpa"}, Webhooks: []registrationv1.MutatingWebhook{{
		Name: "vpa.k8s.io", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
		ClientConfig: registrationv1.WebhookClientConfig{URL: &url, CABundle: authority},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
	}}})
}

// StartVPAUpdater starts the Vertical Pod Autoscaler's updater. It needs the webhook.
func (c *Cluster) StartVPAUpdater(interval time.Duration) *Process {
	c.t.Helper()
	return c.StartAddOn("vpa-updater", nil, Program(c.t, "test", vpaModule+"/pkg/updater", "vpa-updater"),
		"--kubeconfig="+c.Kubeconfig, "--address="+FreeAddress(c.t), "--updater-interval="+interval.String())
}

// ClusterAPIConfig returns the folder of Cluster API's CRDs and webhook manifests.
func ClusterAPIConfig(t T) string {
	t.Helper()
	const module = "sigs.k8s.io/cluster-api"
	Output(t, []string{"GOWORK=off"}, "go", "-C", Path(t, clusterAPIProgram), "mod", "download", module)
	return filepath.Join(moduleFolder(t, clusterAPIProgram, module), "core", "config")
}

// StartClusterAPI installs Cluster API's kinds, and starts its controllers and their defaulting webhooks.
func (c *Cluster) StartClusterAPI() {
	c.t.Helper()
	binary, config := Program(c.t, clusterAPIProgram, ".", "cluster-api"), ClusterAPIConfig(c.t)
	served := []string{"clusters", "machines", "machinesets", "machinedeployments"}
	for _, resource := range append([]string{"machinepools", "machinedrainrules", "machinehealthchecks"}, served...) {
		c.ApplyFile(filepath.Join(config, "crd", "bases", "cluster.x-k8s.io_"+resource+".yaml"))
	}
	c.Eventually("Cluster API's kinds are served", func() error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/apis/cluster.x-k8s.io/v1beta2/machinedeployments").Do(c.t.Context()).Error()
	})
	url, authority := c.startWebhooks("cluster-api", binary, "-management-kubeconfig", c.Kubeconfig)

	manifests, err := os.ReadFile(filepath.Join(config, "webhook", "manifests.yaml"))
	Must(c.t, err)
	var defaulting registrationv1.MutatingWebhookConfiguration
	Must(c.t, yaml.Unmarshal([]byte(strings.Split(string(manifests), "---\n")[1]), &defaulting))
	defaulting.Webhooks = slices.DeleteFunc(defaulting.Webhooks, func(w registrationv1.MutatingWebhook) bool {
		return !slices.Contains(served, w.Rules[0].Resources[0])
	})
	for i := range defaulting.Webhooks {
		hook := &defaulting.Webhooks[i]
		hook.ClientConfig, hook.TimeoutSeconds = registrationv1.WebhookClientConfig{URL: new(url + *hook.ClientConfig.Service.Path), CABundle: authority}, new(int32(30))
	}
	c.Create(&defaulting)
}

// KubeconfigSecret is the Secret through which Cluster API reaches this cluster, under that name.
func (c *Cluster) KubeconfigSecret(name string) *corev1.Secret {
	c.t.Helper()
	config, err := clientcmd.LoadFromFile(c.Kubeconfig)
	Must(c.t, err)
	Must(c.t, clientcmdapi.FlattenConfig(config))
	flat, err := clientcmd.Write(*config)
	Must(c.t, err)
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name + "-kubeconfig", Labels: map[string]string{"cluster.x-k8s.io/cluster-name": name}},
		Data:       map[string][]byte{"value": flat},
	}
}

// StartAddOn runs a program whose end, like that of a server, ends every wait.
func (c *Cluster) StartAddOn(name string, env []string, command ...string) *Process {
	c.t.Helper()
	p := StartProcess(c.t, name, env, command...)
	c.processes = append(c.processes, p)
	return p
}

// startWebhooks runs a program that takes -port, -cert and -key, and waits until it listens.
func (c *Cluster) startWebhooks(name string, command ...string) (url string, authority []byte) {
	c.t.Helper()
	address, serving := FreeAddress(c.t), c.authority.issue(name)
	_, port, _ := net.SplitHostPort(address)
	c.StartAddOn(name, nil, append(command, "-port", port, "-cert", serving.certFile, "-key", serving.keyFile)...)
	c.Eventually(name+" listens", func() error { return listens(c.t.Context(), address) })
	authority, err := os.ReadFile(c.authority.file)
	Must(c.t, err)
	return "https://" + address, authority
}

func listens(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
