package asg

import (
	corev1 "k8s.io/api/core/v1"
)

// Definition is everything that decides what a group launches.
type Definition struct {
	Group Group
	// Candidates are in the group's order of priority. There are none if they could not be read.
	Candidates []Candidate
	// Managed is nil unless the group belongs to an EKS managed node group.
	Managed *Nodegroup
}

// Candidate is one kind of instance that a group may launch.
type Candidate struct {
	Spec Spec
	// Image is the zero value if it could not be read.
	Image Image
	Type  InstanceType
	// Weight is in the group's capacity units, and at least 1.
	Weight int
}

// Spec is a launch configuration, or a version of a launch template.
type Spec struct {
	// Source names it, and changes whenever its content does.
	Source       string
	InstanceType string
	Requirements Requirements
	ImageID      string
	Devices      []Device
	Spot         bool
	// VCPUs is 0 unless CPU options lower the instance type's count.
	VCPUs int64
	EFAs  int64
	// ExtraInterfaces are attached at launch beside the primary one, as most EFAs are.
	ExtraInterfaces int64
}

// Device is a block device mapping.
type Device struct {
	Name string
	// EBS is false for an instance store, or a mapping that removes the image's.
	EBS bool
	// GiB is 0 if the size is left to the image.
	GiB int64
}

// Image is an AMI.
type Image struct {
	ID, Name string
	// Architecture is in EC2's terms, such as x86_64.
	Architecture string
	Windows      bool
	RootDevice   string
	Devices      []Device
}

// InstanceType is what DescribeInstanceTypes says about one type.
type InstanceType struct {
	Name             string
	ARM              bool
	VCPUs, MemoryMiB int64
	// Accelerators are counted under the names that their device plugins use.
	Accelerators map[corev1.ResourceName]int64
	Xen, Metal   bool
	// PodInterfaces are those of the default network card, the only one that the VPC CNI uses.
	PodInterfaces         int64
	AddressesPerInterface int64
	// Attachments is 0 if EC2 does not say.
	Attachments          int64
	DedicatedAttachments bool
}

// Nodegroup is an EKS managed node group.
type Nodegroup struct {
	Name, AMIType, CapacityType string
	// DiskGiB is 0 if a launch template sets the disk.
	DiskGiB int64
	Labels  map[string]string
	Taints  []corev1.Taint
	Tags    map[string]string
}
