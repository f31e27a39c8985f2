// Vpawebhook serves the Vertical Pod Autoscaler's admission logic, and renews the Lease that
// its updater looks for. The VPA's own program cannot keep its listener to loopback.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/logic"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/pod"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/pod/patch"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/pod/recommendation"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/admission-controller/resource/vpa"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/client/clientset/versioned"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/target"
	controllerfetcher "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/target/controller_fetcher"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/limitrange"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/status"
	vpautil "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/utils/vpa"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the cluster")
	port := flag.Int("port", 0, "the port on 127.0.0.1")
	cert := flag.String("cert", "", "the certificate's file")
	key := flag.String("key", "", "its key's file")
	flag.Parse()
	admit, err := start(*kubeconfig)
	if err != nil {
		klog.Exit(err)
	}
	klog.Exit(http.ListenAndServeTLS(fmt.Sprint("127.0.0.1:", *port), *cert, *key, admit))
}

func start(kubeconfig string) (http.HandlerFunc, error) {
	if kubeconfig == "" {
		return nil, errors.New("-kubeconfig is required")
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	client := kubernetes.NewForConfigOrDie(config)
	shared := informers.NewSharedInformerFactory(client, 0)
	ranges, err := limitrange.NewLimitsRangeCalculator(shared)
	if err != nil {
		return nil, err
	}
	_, autoscalers := vpautil.NewVpasListerWithIndexer(versioned.NewForConfigOrDie(config), wait.NeverStop, metav1.NamespaceAll)
	matcher := vpa.NewMatcher(autoscalers,
		target.NewVpaTargetSelectorFetcher(config, client, shared, wait.NeverStop),
		controllerfetcher.NewControllerFetcher(config, client, shared, time.Minute, time.Hour, 1, wait.NeverStop))
	shared.Start(wait.NeverStop)
	shared.WaitForCacheSync(wait.NeverStop)
	status.NewUpdater(client, status.AdmissionControllerStatusName, status.AdmissionControllerStatusNamespace, time.Second, "webhook").Run(wait.NeverStop)

	sizes := recommendation.NewProvider(ranges, vpautil.NewCappingRecommendationProcessor(ranges))
	patches := []patch.Calculator{patch.NewResourceUpdatesCalculator(sizes, resource.QuantityValue{}), patch.NewObservedContainersCalculator()}
	return logic.NewAdmissionServer(pod.NewDefaultPreProcessor(), vpa.NewDefaultPreProcessor(), ranges, matcher, patches).Serve, nil
}
