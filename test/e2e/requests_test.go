package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

const gpuResource = "nvidia.com/gpu"

// queuedJob is a workload that is admitted as Kueue's provisioning check does it.
type queuedJob struct {
	c           *harness.Cluster
	t           *testing.T
	name, class string
	templates   []*corev1.PodTemplate
	counts      []int32
}

// submit asks room for a head and its GPU workers, on the nodes of one pool: first the templates, then the request.
func submit(t *testing.T, c *harness.Cluster, name, class, pool string, workers int32) *queuedJob {
	j := &queuedJob{c: c, t: t, name: name, class: class, counts: []int32{1, workers}}
	for _, role := range []string{"head", "worker"} {
		pod := harness.Pod(name, "3", "1Gi")
		pod.Spec.NodeSelector, pod.Spec.RestartPolicy = map[string]string{"pool": pool}, corev1.RestartPolicyNever
		if role == "worker" {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: gpuResource, Operator: corev1.TolerationOpExists}}
			pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpuResource: resource.MustParse("1")}
		}
		template := &corev1.PodTemplate{
			ObjectMeta: metav1.ObjectMeta{Name: name + "-" + role}, Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
		}
		j.templates = append(j.templates, template)
		c.Create(template)
	}
	c.Apply(fmt.Sprintf(`{apiVersion: autoscaling.x-k8s.io/v1, kind: ProvisioningRequest, metadata: {name: %[1]s-check-1}, spec: {provisioningClassName: %[2]s,
  parameters: {noRetry: "true"}, podSets: [{podTemplateRef: {name: %[1]s-head}, count: 1}, {podTemplateRef: {name: %[1]s-worker}, count: %[3]d}]}}`, name, class, workers))
	return j
}

// verdict is the first true condition in Kueue's order, with the message that Kueue would show.
func (j *queuedJob) verdict() (condition, message string, err error) {
	requests := schema.GroupVersionResource{Group: "autoscaling.x-k8s.io", Version: "v1", Resource: "provisioningrequests"}
	stored, err := j.c.Dynamic.Resource(requests).Namespace(metav1.NamespaceDefault).Get(j.t.Context(), j.name+"-check-1", metav1.GetOptions{})
	var request cluster.ProvisioningRequest
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &request)
	}
	for _, condition := range []string{"Failed", "CapacityRevoked", "BookingExpired", "Provisioned", "Accepted"} {
		shown := meta.FindStatusCondition(request.Status.Conditions, strings.Replace(condition, "Accepted", "Provisioned", 1))
		if request.Is(condition) && shown != nil {
			return condition, shown.Message, nil
		}
	}
	return "", "", errors.Join(err, errors.New("it has no answer"))
}

func (j *queuedJob) await(want, text string) {
	j.t.Helper()
	j.c.Eventually(fmt.Sprintf("%s is %s with %q", j.name, want, text), func() error {
		condition, message, err := j.verdict()
		if err == nil && (condition != want || !strings.Contains(message, text)) {
			err = fmt.Errorf("it is %s: %s", condition, message)
		}
		return err
	})
}

// admit starts the pods, with both annotations.
func (j *queuedJob) admit() {
	for i, template := range j.templates {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: template.Name}, Spec: batchv1.JobSpec{Parallelism: &j.counts[i], Template: template.Template}}
		job.Spec.Template.Annotations = map[string]string{
			"autoscaling.x-k8s.io/consume-provisioning-request": j.name + "-check-1", "autoscaling.x-k8s.io/provisioning-class-name": j.class,
		}
		j.c.Create(job)
	}
}

func poolGroups(pool string, gpuStock fakecloud.Stock) []fakecloud.Group {
	cpu, gpu := pricedGroup(pool+"-cpu", 1, fakecloud.InStock), pricedGroup(pool+"-gpu", 9, gpuStock)
	cpu.MaxSize, cpu.Shape.Labels["pool"] = 1, pool
	gpu.MaxSize, gpu.Shape.Labels["pool"], gpu.Shape.Allocatable[gpuResource] = 3, pool, resource.MustParse("1")
	gpu.Shape.Taints = []corev1.Taint{{Key: gpuResource, Effect: corev1.TaintEffectNoSchedule}}
	return []fakecloud.Group{cpu, gpu}
}

func TestRequestsAreServedByKueuesRulesThroughRestarts(t *testing.T) {
	t.Parallel()
	helm := harness.Tool(t, "helm")
	c := harness.Start(t, harness.Options{Kubelet: kubelet.Options{ReadyDelay: 2 * time.Second}})
	c.ApplyFile(harness.Path(t, "deploy/crd/optional/provisioningrequests.yaml"))
	c.Apply(harness.Output(t, nil, helm, "template", "tandem", harness.Path(t, "deploy/chart"), "--namespace=kube-system",
		"--set=autoDiscovery.clusterName=test,provisioningRequests=true,extraArgs.steer-pods=true",
		"-s", "templates/serviceaccount.yaml", "-s", "templates/clusterrole.yaml", "-s", "templates/role.yaml"))
	cloud := c.StartCloud(slices.Concat(poolGroups("sound", fakecloud.InStock), poolGroups("scarce", fakecloud.FailsLaunches))...)
	var tandem *harness.Autoscaler
	restart := func() {
		if tandem != nil {
			tandem.Kill()
		}
		tandem = c.RunTandem(harness.Launch{Cloud: cloud, Identity: c.ServiceAccount("kube-system", "tandem")},
			"--enable-provisioning-requests", "--steer-pods", "--leader-elect=false", "--scan-interval=1s")
	}

	huge, check := submit(t, c, "huge", cluster.ClassAtomicScaleUp, "sound", 4), submit(t, c, "check", cluster.ClassCheckCapacity, "sound", 1)
	restart()
	huge.await("Accepted", "would pass its maximum of 3 nodes")
	check.await("Failed", "orders no node")
	wantOrders(t, cloud)

	// Killed while the cloud has yet to answer.
	boot, held := cloud.HoldBoots(), cloud.HoldReply(fakecloud.IncreaseSize)
	train := submit(t, c, "train", cluster.ClassAtomicScaleUp, "sound", 2)
	cloud.AwaitTarget("sound-cpu", 1)
	cloud.AwaitTarget("sound-gpu", 2)
	<-held
	restart()
	train.await("Accepted", "waiting for 3 nodes: 1 of sound-cpu, 2 of sound-gpu")

	// Killed while the machines of one request boot, and those of another are to be given back.
	starved := submit(t, c, "starved", cluster.ClassAtomicScaleUp, "scarce", 2)
	starved.await("Accepted", fakecloud.StockOutMessage)
	cloud.AwaitTarget("scarce-cpu", 1)
	c.Eventually("it says that it gives the rest back", func() error { return harness.Equal(strings.Contains(tandem.Log(), "Giving a gang's nodes back"), true) })
	restart()
	cloud.AwaitLoops(2)
	train.await("Accepted", "waiting for 3 nodes")
	boot()

	// Killed while the room is booked. Another pod then wants the head's node.
	train.await("Provisioned", "")
	restart()
	cloud.AwaitLoops(2)
	awaitMarks(c, "the booked nodes are reserved", 3, func(node corev1.Node) bool { return node.Labels["pool"] == "sound" && isReserved(node) })
	intruder := harness.Pod("intruder", "3", "1Gi")
	intruder.Spec.NodeSelector = map[string]string{"pool": "sound"}
	c.Create(intruder)
	c.AwaitUnschedulablePods("app=intruder", 1)

	train.admit()
	c.AwaitReadyPods("app=train", 3)
	train.await("BookingExpired", "all its pods have been scheduled")

	// The wait before an ordinary scale-down is ten minutes.
	cloud.AwaitTarget("scarce-cpu", 0)
	cloud.AwaitTarget("scarce-gpu", 0)
	c.AwaitNodes(3)
	awaitMarks(c, "no node is reserved", 0, isReserved)
	wantOrders(t, cloud, "scarce-cpu+1", "scarce-gpu+2", "sound-cpu+1", "sound-gpu+2")
}
