package replay

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/predict"
	"github.com/tandem/tandem/internal/words"
)

// mostVariants bounds the runs of one replay, and the width of its table.
const mostVariants = 8

// Variant is one run's difference from the others.
type Variant struct {
	Setting, Value string
	tandem         controller.Options
	// These are unset unless they are what varies.
	autoscaler   func(spec *hpa.Spec, metric int) error
	bootTime     time.Duration
	podStartTime *time.Duration
}

// ParseVariants reads SETTING=A,B,C. A setting that is not the replay's own is one of Tandem's
// flags, for which withFlag returns the options.
func ParseVariants(text string, tandem controller.Options, withFlag func(name, value string) (controller.Options, error)) ([]Variant, error) {
	setting, list, _ := strings.Cut(text, "=")
	setting, values := strings.TrimPrefix(strings.TrimSpace(setting), "--"), strings.Split(list, ",")
	if list == "" || len(values) > mostVariants {
		return nil, fmt.Errorf("--vary is %q; it takes a setting and up to %d values, such as target=40%%,60%%,80%%", text, mostVariants)
	}
	variants := make([]Variant, len(values))
	for i, value := range values {
		v := Variant{Setting: setting, Value: strings.TrimSpace(value), tandem: tandem}
		own, err := v.parse()
		if !own {
			v.tandem, err = withFlag(setting, v.Value)
		}
		if err != nil {
			return nil, v.fault(err)
		}
		variants[i] = v
	}
	return variants, nil
}

func (v *Variant) fault(err error) error {
	return fmt.Errorf("--vary %s=%s: %w", v.Setting, v.Value, err)
}

// OwnSettings are those that --vary takes beside Tandem's flags.
const OwnSettings = "target, min-replicas, max-replicas, boot-time, pod-start-time, headroom"

func (v *Variant) parse() (own bool, err error) {
	switch v.Setting {
	case "target":
		v.autoscaler = v.setTarget
	case "min-replicas", "minReplicas", "max-replicas", "maxReplicas":
		count, err := strconv.ParseInt(v.Value, 10, 32)
		if err != nil {
			return true, errors.New("it takes a whole number")
		}
		isMinimum := strings.HasPrefix(v.Setting, "min")
		v.autoscaler = func(spec *hpa.Spec, _ int) error {
			if isMinimum {
				spec.MinReplicas = new(int32(count))
			} else {
				spec.MaxReplicas = int32(count)
			}
			return nil
		}
	case "boot-time":
		if v.bootTime, err = time.ParseDuration(v.Value); err != nil || v.bootTime <= 0 {
			return true, errors.New("it takes a positive duration such as 90s")
		}
	case "pod-start-time":
		start, err := time.ParseDuration(v.Value)
		if v.podStartTime = &start; err != nil || start < 0 {
			return true, errors.New("it takes a duration such as 30s")
		}
	case "headroom":
		share, err := ParseShare(v.Value)
		v.tandem = withHeadroom(v.tandem, share)
		return true, err
	default:
		return false, nil
	}
	return true, nil
}

// ParseShare reads 10% or 0.1.
func ParseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(number, 64)
	if percent {
		share /= 100
	}
	if err != nil || math.IsNaN(share) || share < 0 || share > 1 {
		return 0, errors.New("must be a share from 0 to 100%, such as 10%")
	}
	return share, nil
}

// withHeadroom is Tandem with spare replicas in place of predictions.
func withHeadroom(tandem controller.Options, share float64) controller.Options {
	config := &tandem.Planner.Demand.Predict
	config.Mode, config.Headroom = predict.Off, share
	return tandem
}

func (v *Variant) setTarget(spec *hpa.Spec, metric int) error {
	m := &spec.Metrics[metric]
	var target *autoscalingv2.MetricTarget
	switch {
	case m.Resource != nil:
		m.Resource = new(*m.Resource)
		target = &m.Resource.Target
	case m.ContainerResource != nil:
		m.ContainerResource = new(*m.ContainerResource)
		target = &m.ContainerResource.Target
	case m.Pods != nil:
		m.Pods = new(*m.Pods)
		target = &m.Pods.Target
	case m.Object != nil:
		m.Object = new(*m.Object)
		target = &m.Object.Target
	default:
		m.External = new(*m.External)
		target = &m.External.Target
	}
	if target.AverageValue == nil && target.Value == nil {
		percent, err := strconv.ParseInt(strings.TrimSuffix(v.Value, "%"), 10, 32)
		if target.AverageUtilization = new(int32(percent)); err != nil || percent <= 0 {
			return fmt.Errorf("the target for %s is a utilization, such as 60%%", m.Name())
		}
		return nil
	}
	amount, err := words.ParseQuantity(v.Value)
	if err != nil || amount.Sign() <= 0 {
		return fmt.Errorf("the target for %s is a positive quantity, such as 500m or 30", m.Name())
	}
	if target.AverageValue != nil {
		target.AverageValue = &amount
	} else {
		target.Value = &amount
	}
	return nil
}

// autoscalerOf returns a loaded autoscaler as it is in this variant.
func (v *Variant) autoscalerOf(load *loadModel) (*hpa.Autoscaler, error) {
	a := *load.autoscaler
	if v.autoscaler == nil {
		return &a, nil
	}
	a.Spec.Metrics = slices.Clone(a.Spec.Metrics)
	err := v.autoscaler(&a.Spec, load.metric)
	if err == nil {
		err = a.Validate()
	}
	if err != nil {
		return nil, v.fault(err)
	}
	return &a, nil
}
