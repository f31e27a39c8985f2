package aws

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

type fakeType struct {
	name                                    string
	vcpus, memoryMiB, interfaces, addresses int
	gpus                                    int
	onDemand, spotA, spotB                  float64
}

func fakeTypes() []fakeType {
	return []fakeType{
		{"m5.large", 2, 8192, 3, 10, 0, 0.096, 0.03, 0.05},
		{"m5.xlarge", 4, 16384, 4, 15, 0, 0.192, 0.06, 0.08},
		{"c5.xlarge", 4, 8192, 4, 15, 0, 0.17, 0.07, 0.09},
		{"r5.large", 2, 16384, 3, 10, 0, 0.126, 0.04, 0.06},
		{"g4dn.xlarge", 4, 16384, 3, 10, 1, 0.526, 0.2, 0.2},
	}
}

func (t fakeType) xml() string {
	gpus := element("gpuInfo", element("gpus", element("item", element("manufacturer", "NVIDIA")+element("count", t.gpus))))
	return element("instanceType", t.name) + element("hypervisor", "nitro") + gpus +
		element("vCpuInfo", element("defaultVCpus", t.vcpus)) + element("memoryInfo", element("sizeInMiB", t.memoryMiB)) +
		element("ebsInfo", element("maximumEbsAttachments", 27)+element("attachmentLimitType", "shared")) +
		element("networkInfo", element("maximumNetworkInterfaces", t.interfaces)+element("ipv4AddressesPerInterface", t.addresses))
}

func (t fakeType) spotXML(zone string, price float64, day int) string {
	return element("instanceType", t.name) + element("availabilityZone", zone) + element("productDescription", "Linux/UNIX") +
		element("spotPrice", price) + element("timestamp", fmt.Sprintf("2026-02-%02dT00:00:00Z", day))
}

func (t fakeType) listing(system string, price float64) string {
	return fmt.Sprintf(`{"product": {"attributes": {"instanceType": %q, "operatingSystem": %q}},
		"terms": {"OnDemand": {"A.B": {"priceDimensions": {"A.B.C": {"unit": "Hrs", "pricePerUnit": {"USD": "%.10f"}}}}}}}`, t.name, system, price)
}

func eachType(names []string, items func(fakeType) []string) []string {
	var all []string
	for _, t := range fakeTypes() {
		if slices.Contains(names, t.name) {
			all = append(all, items(t)...)
		}
	}
	return all
}

func (f *fakeAWS) describeCatalog(action string, form url.Values, body []byte) string {
	filtered := members(form, "Filter.1.Value")
	switch action {
	case "autoscaling:DescribeLaunchConfigurations":
		return f.xmlPage("LaunchConfigurations", []string{`<LaunchConfigurationName>legacy</LaunchConfigurationName>
			<InstanceType>c5.xlarge</InstanceType><ImageId>ami-1</ImageId><SpotPrice>0.5</SpotPrice><BlockDeviceMappings>
			<member><DeviceName>/dev/xvdf</DeviceName><Ebs><VolumeSize>500</VolumeSize></Ebs></member></BlockDeviceMappings>`}, form)
	case describeTemplate:
		data := f.templateData
		if form.Get("ResolveAlias") == "true" {
			data = strings.Replace(data, "resolve:ssm:/eks/image", "ami-1", 1)
		}
		return f.xmlPage("launchTemplateVersionSet", []string{
			element("launchTemplateId", "lt-1") + element("versionNumber", f.templateVersion) + element("launchTemplateData", data),
		}, form)
	case "ec2:DescribeImages":
		return f.xmlPage("imagesSet", []string{`<imageId>ami-1</imageId><architecture>x86_64</architecture><rootDeviceName>/dev/xvda</rootDeviceName>
			<blockDeviceMapping><item><deviceName>/dev/xvda</deviceName><ebs><volumeSize>20</volumeSize></ebs></item></blockDeviceMapping>`}, form)
	case describeTypes:
		return f.xmlPage("instanceTypeSet", eachType(filtered, func(t fakeType) []string { return []string{t.xml()} }), form)
	case "ec2:GetInstanceTypesFromInstanceRequirements":
		return f.xmlPage("instanceTypeSet", []string{element("instanceType", "m5.xlarge"), element("instanceType", "c5.xlarge")}, form)
	case describeSpot:
		return f.xmlPage("spotPriceHistorySet", eachType(filtered, func(t fakeType) []string {
			return []string{t.spotXML(zoneA, t.spotA, 28), t.spotXML(zoneB, t.spotB, 28), t.spotXML(zoneA, 9, 27)}
		}), form)
	case getProducts:
		return f.products(body)
	case "eks:DescribeNodegroup":
		return `{"nodegroup": {"capacityType": "SPOT", "labels": {"tier": "db"}}}`
	default:
		f.t.Errorf("unexpected call %s", action)
		return ""
	}
}

func (f *fakeAWS) products(body []byte) string {
	var request struct {
		NextToken string
		Filters   []struct{ Value string }
	}
	if err := json.Unmarshal(body, &request); err != nil {
		f.t.Error(err)
	}
	var reply struct {
		PriceList []string
		NextToken string `json:",omitempty"`
	}
	reply.PriceList, reply.NextToken = f.page(eachType(strings.Split(request.Filters[0].Value, ","), func(t fakeType) []string {
		return []string{t.listing("Windows", 2*t.onDemand), t.listing("Linux", t.onDemand)}
	}), request.NextToken)
	text, _ := json.Marshal(reply)
	return string(text)
}
