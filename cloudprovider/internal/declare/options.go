package declare

import (
	"fmt"
	"math"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
)

// SetOption sets the option that Cluster Autoscaler's tags and annotations call
// name. After an error the options are unchanged.
func SetOption(options *cloudprovider.Options, name, value string) error {
	switch name {
	case "scaledownutilizationthreshold":
		return setShare(&options.ScaleDownUtilizationThreshold, value)
	case "scaledowngpuutilizationthreshold":
		return setShare(&options.ScaleDownGPUUtilizationThreshold, value)
	case "scaledownunneededtime":
		return setDuration(&options.ScaleDownUnneededTime, value)
	case "scaledownunreadytime":
		return setDuration(&options.ScaleDownUnreadyTime, value)
	case "maxnodeprovisiontime":
		return setDuration(&options.MaxNodeProvisionTime, value)
	case "maxnodestartuptime":
		return setDuration(&options.MaxNodeStartupTime, value)
	case "boottime":
		return setDuration(&options.BootTime, value)
	case "ignoredaemonsetsutilization":
		return setBool(&options.IgnoreDaemonSetsUtilization, value)
	default:
		return fmt.Errorf("there is no option %q", name)
	}
}

func setShare(option **float64, text string) error {
	if share, err := strconv.ParseFloat(text, 64); err == nil && share >= 0 && share <= math.MaxFloat64 {
		*option = &share
		return nil
	}
	return fmt.Errorf("%q is not a number of 0 or more", text)
}

func setDuration(option **metav1.Duration, text string) error {
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return fmt.Errorf("%q is not a duration such as 10m", text)
	}
	*option = &metav1.Duration{Duration: duration}
	return nil
}

func setBool(option **bool, text string) error {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return fmt.Errorf("%q is neither true nor false", text)
	}
	*option = &value
	return nil
}
