package workloadgen

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	storagedefaults "k8s.io/kubernetes/pkg/apis/storage/v1"

	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/csi"
)

const (
	driver      = "disk.example.com"
	attachLimit = 25
)

// Volumes has no nodes, one group whose nodes attach 25 volumes, and a
// StatefulSet of tiny pending pods with one unbound claim each.
func Volumes(pods int) *Workload {
	group := nodeGroup("general", general(), 8, zones()[0])
	group.Spec.Template.AttachLimits = csi.Limits{driver: attachLimit}
	w := &Workload{Groups: []*declared.NodeGroup{group}}
	class := w.addStorage()

	claim := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &class,
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
	coredefaults.SetObjectDefaults_PersistentVolumeClaim(&claim)
	set := &appsv1.StatefulSet{ObjectMeta: metadata("StatefulSet", "db"), Spec: appsv1.StatefulSetSpec{
		Replicas: new(int32(pods)), PodManagementPolicy: appsv1.ParallelPodManagement,
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{claim},
	}}
	set.Spec.Selector, set.Spec.Template = podTemplate(set.Name, shape{10, 16 << 20})
	appsdefaults.SetObjectDefaults_StatefulSet(set)
	w.StatefulSets = append(w.StatefulSets, set)

	for i := range pods {
		pod, own := refused(podOf(set, "StatefulSet", &set.Spec.Template, i)), claim.DeepCopy()
		own.ObjectMeta = metadata("PersistentVolumeClaim", claim.Name+"-"+pod.Name)
		pod.Labels[appsv1.StatefulSetPodNameLabel] = pod.Name
		pod.Spec.Hostname = pod.Name
		pod.Spec.Volumes = []corev1.Volume{{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: own.Name},
		}}}
		w.Pending, w.Claims = append(w.Pending, pod), append(w.Claims, own)
	}
	return w
}

func (w *Workload) addStorage() (className string) {
	class := &storagev1.StorageClass{
		ObjectMeta: metadata("StorageClass", "disk"), Provisioner: driver,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
	plugin := &storagev1.CSIDriver{ObjectMeta: metadata("CSIDriver", driver)}
	class.Namespace, plugin.Namespace = "", ""
	storagedefaults.SetObjectDefaults_StorageClass(class)
	storagedefaults.SetObjectDefaults_CSIDriver(plugin)
	w.StorageClasses, w.CSIDrivers = append(w.StorageClasses, class), append(w.CSIDrivers, plugin)
	return class.Name
}
