package deploy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

const migratedValues = "testdata/cluster-autoscaler-values.yaml"

func TestChartPassesLint(t *testing.T) {
	for _, args := range [][]string{nil, {"--values", migratedValues}} {
		_, err := helm(t, append([]string{"lint", "--strict", "chart"}, args...)...)
		must(t, err)
	}
}

func TestDefaultsAreTwoHardenedReplicasWithProbesAndABudget(t *testing.T) {
	all := parse(t, read(t, "manifests/forecast.yaml"))
	deployment := typed[appsv1.Deployment](t, all, "Deployment/tandem")
	pod := deployment.Spec.Template.Spec
	container := pod.Containers[0]
	if *deployment.Spec.Replicas != 2 || container.LivenessProbe == nil || container.ReadinessProbe == nil {
		t.Errorf("want two replicas with both probes, got %+v", deployment.Spec)
	}
	if security := container.SecurityContext; !*pod.SecurityContext.RunAsNonRoot || !*security.ReadOnlyRootFilesystem || *security.AllowPrivilegeEscalation {
		t.Errorf("not hardened: %+v, %+v", pod.SecurityContext, security)
	}
	budget := typed[policyv1.PodDisruptionBudget](t, all, "PodDisruptionBudget/tandem")
	if diff := cmp.Diff(deployment.Spec.Selector, budget.Spec.Selector); diff != "" {
		t.Errorf("the budget covers other pods:\n%s", diff)
	}
}

// writes lists the roles' rights other than to read, as VERB RESOURCE[/NAME].
func writes(t *testing.T, all objects, name string) []string {
	t.Helper()
	var rights []string
	for _, rule := range slices.Concat(typed[rbacv1.ClusterRole](t, all, "ClusterRole/"+name).Rules, typed[rbacv1.Role](t, all, "Role/"+name).Rules) {
		for _, verb := range rule.Verbs {
			if verb != "get" && verb != "list" && verb != "watch" {
				rights = append(rights, strings.TrimSpace(verb+" "+strings.Join(rule.Resources, ",")+" "+strings.Join(rule.ResourceNames, ",")))
			}
		}
	}
	slices.Sort(rights)
	return rights
}

func TestEachModeMayWriteOnlyWhatItNeeds(t *testing.T) {
	if got := writes(t, parse(t, read(t, "manifests/shadow.yaml")), "tandem-shadow"); got != nil {
		t.Errorf("a shadow may %q", got)
	}
	nodes := []string{
		"create configmaps", "create events", "create leases", "create pods/eviction", "delete configmaps cluster-autoscaler-status", "patch events",
		"update configmaps cluster-autoscaler-status", "update configmaps tandem-memory", "update leases cluster-autoscaler", "update nodes",
	}
	for mode, more := range map[string][]string{
		"off":      nil,
		"forecast": {"update */scale", "patch workloadautoscalers/status"},
		"drive":    {"update */scale", "patch workloadautoscalers/status", "patch horizontalpodautoscalers/status"},
	} {
		want := slices.Sorted(slices.Values(slices.Concat(nodes, more)))
		if diff := cmp.Diff(want, writes(t, parse(t, read(t, "manifests/"+mode+".yaml")), "tandem")); diff != "" {
			t.Errorf("%s:\n%s", mode, diff)
		}
	}
	if diff := cmp.Diff(nodes, writes(t, parse(t, render(t, "--set", "workloadAutoscalers=false")), "tandem")); diff != "" {
		t.Errorf("forecasting alone:\n%s", diff)
	}
	for _, provider := range []string{"clusterapi", "kwok"} {
		if got := writes(t, parse(t, render(t, "--set", "shadow=true,hpaMode=drive,cloudProvider="+provider)), "tandem"); got != nil {
			t.Errorf("a shadow on %s may %q", provider, got)
		}
	}
}

func container(t *testing.T, all objects) corev1.Container {
	t.Helper()
	return typed[appsv1.Deployment](t, all, "Deployment/tandem").Spec.Template.Spec.Containers[0]
}

func TestClusterAutoscalersValuesKeepTheirMeaning(t *testing.T) {
	all := parse(t, render(t, "--values", migratedValues))
	tandem := container(t, all)
	want := []string{
		"--cloud-provider=aws", "--namespace=kube-system", "--hpa-mode=forecast", "--nodes=1:3:legacy",
		"--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/prod",
		"--address=:9000", "--balance-similar-node-groups", "--balancing-ignore-label=team", "--balancing-ignore-label=cost-centre",
		"--expander=priority,least-waste", "--max-nodes-total=1000000", "--skip-nodes-with-system-pods=false",
		"--status-config-map-name=autoscaler-status", "--v=2", "--set-pod-deletion-cost",
	}
	if diff := cmp.Diff(want, tandem.Args); diff != "" {
		t.Error(diff)
	}
	if port := tandem.Ports[0].ContainerPort; port != 9000 {
		t.Errorf("the probes go to port %d, not to that of --address", port)
	}
	for _, right := range []string{"patch pods", "update configmaps autoscaler-status"} {
		if !slices.Contains(writes(t, all, "tandem"), right) {
			t.Errorf("the roles do not follow the flags: no %q", right)
		}
	}
	account := typed[corev1.ServiceAccount](t, all, "ServiceAccount/cluster-autoscaler")
	if role := account.Annotations["eks.amazonaws.com/role-arn"]; !strings.HasSuffix(role, "role/prod-autoscaler") {
		t.Errorf("the IAM role is %q", role)
	}
	priorities := typed[corev1.ConfigMap](t, all, "ConfigMap/cluster-autoscaler-priority-expander").Data["priorities"]
	if want := "1: [\".*\"]\n10: [\".*spot.*\"]\n"; priorities != want {
		t.Errorf("priorities are %q, want %q", priorities, want)
	}
}

func TestProvidersGetTheirFlags(t *testing.T) {
	for values, want := range map[string][]string{
		"cloudProvider=externalgrpc,cloudConfig=address: provider:8086": {"--cloud-config=/etc/tandem/cloud-config"},
		"cloudProvider=clusterapi,autoDiscovery.clusterName=c,autoDiscovery.labels[0].tier=web,clusterAPIMode=kubeconfig-incluster": {
			"--node-group-auto-discovery=clusterapi:clusterName=c,tier=web", "--kubeconfig=/etc/kubernetes/value", "--clusterapi-cloud-config-authoritative",
		},
		"cloudProvider=clusterapi,clusterAPIMode=incluster-kubeconfig": {"--cloud-config=/etc/kubernetes/mgmt-kubeconfig"},
	} {
		if diff := cmp.Diff(want, container(t, parse(t, render(t, "--set", values))).Args[3:]); diff != "" {
			t.Errorf("%s:\n%s", values, diff)
		}
	}
}

func TestEachFeaturesValueGivesItsFlagsAndOnlyItsRights(t *testing.T) {
	plain := writes(t, parse(t, render(t)), "tandem")
	for values, want := range map[string]struct{ flags, rights []string }{
		"predict=off,maxSpotShare=1": {},
		"steerPods=true":             {[]string{"--steer-pods"}, []string{"patch pods"}},
		"surgeBeforeEviction=true":   {[]string{"--surge-before-eviction"}, []string{"patch pods"}},
		"maxSpotShare=0":             {flags: []string{"--max-spot-share=0"}},
		"consolidate=true,disruptionBudgets={nodes=3,nodes=5%},maxSpotShare=0.6": {
			flags: []string{"--consolidate", "--disruption-budget=nodes=3", "--disruption-budget=nodes=5%", "--max-spot-share=0.6"},
		},
		"grpcExpander.url=expander:7000,grpcExpander.cert=PEM": {
			flags: []string{"--grpc-expander-url=expander:7000", "--grpc-expander-cert=/etc/tandem-files/grpc-expander-cert"},
		},
	} {
		all := parse(t, render(t, "--set", values))
		if got := container(t, all).Args[3:]; !slices.Equal(got, want.flags) {
			t.Errorf("%s: got the flags %q, want %q", values, got, want.flags)
		}
		if got := slices.DeleteFunc(writes(t, all, "tandem"), func(right string) bool { return slices.Contains(plain, right) }); !slices.Equal(got, want.rights) {
			t.Errorf("%s: got the further rights %q, want %q", values, got, want.rights)
		}
	}
	everything := "shadow=true,steerPods=true,consolidate=true,surgeBeforeEviction=true,predict=on,provisioningRequests=true,capacityBuffers=true,capacityQuotas=true"
	if got := writes(t, parse(t, render(t, "--set", everything)), "tandem"); got != nil {
		t.Errorf("a shadow with every feature may %q", got)
	}
}

func TestAFilesContentIsMountedWhereItsFlagPoints(t *testing.T) {
	all := parse(t, render(t, "--set", "prices=m5.large: 0.096"))
	tandem := container(t, all)
	if want := "--price-file=" + tandem.VolumeMounts[0].MountPath + "/price-file"; !slices.Contains(tandem.Args, want) {
		t.Errorf("no %s in %q", want, tandem.Args)
	}
	if diff := cmp.Diff(map[string]string{"price-file": "m5.large: 0.096"}, typed[corev1.ConfigMap](t, all, "ConfigMap/tandem-files").Data); diff != "" {
		t.Error(diff)
	}
}

func TestMistakenValuesAreRefused(t *testing.T) {
	for values, cause := range map[string]string{
		"hpaMode=on":               "hpaMode",
		"cloudProvider=gce":        "cloudProvider",
		"maxSpotShare=1.5":         "maxSpotShare",
		"hpaMode=off,predict=on":   "predict needs",
		"replicas=3":               "replicas",
		"extraArgs.hpa-mode=drive": "set the value hpaMode",
		"awsAccessKeyID=id":        "needs awsSecretAccessKey",
	} {
		if _, err := helm(t, "template", "chart", "--set", values); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error about %q", values, err, cause)
		}
	}
}
