package plan

// Finding is something that an operator should know or fix.
type Finding struct {
	Code     FindingCode `json:"code"`
	Severity Severity    `json:"severity"`
	// Object is NAMESPACE/NAME, or a node's or group's name.
	Object  string `json:"object"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// Severity ranks a Finding.
type Severity string

// The severities. --fail-on=warning trips on SeverityWarning.
const (
	SeverityInfo    Severity = "info"
	SeverityWarning Severity = "warning"
)

// FindingCode is the stable name of a kind of Finding. A code may be declared
// beside the code that raises it; a test requires each to be in docs/findings.md.
type FindingCode string

// Findings about autoscalers and workloads.
const (
	HPAVPAConflict                 FindingCode = "HPAVPAConflict"
	VPAExceedsNodes                FindingCode = "VPAExceedsNodes"
	MissingRequests                FindingCode = "MissingRequests"
	MetricUnavailable              FindingCode = "MetricUnavailable"
	ScaleToZeroNeedsExternalMetric FindingCode = "ScaleToZeroNeedsExternalMetric"
	PausedAtZero                   FindingCode = "PausedAtZero"
	ValueTargetCompounds           FindingCode = "ValueTargetCompounds"
	ForeignPodsSelected            FindingCode = "ForeignPodsSelected"
	ReplicasHaveAnotherWriter      FindingCode = "ReplicasHaveAnotherWriter"
	TargetUnavailable              FindingCode = "TargetUnavailable"
	UnknownPodTemplate             FindingCode = "UnknownPodTemplate"
	CannotCreatePods               FindingCode = "CannotCreatePods"
	TooManyFuturePods              FindingCode = "TooManyFuturePods"
	ResizeBlocked                  FindingCode = "ResizeBlocked"
)

// Findings about growth.
const (
	MaxSizeTooSmall      FindingCode = "MaxSizeTooSmall"
	UnknownAttachLimit   FindingCode = "UnknownAttachLimit"
	ZoneNotGuaranteed    FindingCode = "ZoneNotGuaranteed"
	CannotSurvive        FindingCode = "CannotSurvive"
	ClusterLimitTooSmall FindingCode = "ClusterLimitTooSmall"
	SpreadCountsLostZone FindingCode = "SpreadCountsLostZone"
	MostlySpot           FindingCode = "MostlySpot"
	SimulationFailed     FindingCode = "SimulationFailed"

	PriorityConfigMapInvalid         FindingCode = "PriorityConfigMapInvalid"
	PriorityConfigMapNotMatchedGroup FindingCode = "PriorityConfigMapNotMatchedGroup"
)

// Findings about node groups and scale-down.
const (
	PDBAllowsNoEviction FindingCode = "PDBAllowsNoEviction"
)

// Findings of a replay.
const (
	LoadPerReplica      FindingCode = "LoadPerReplica"
	MaxReplicasTooSmall FindingCode = "MaxReplicasTooSmall"
)

// Findings about the input.
const (
	MalformedObject   FindingCode = "MalformedObject"
	SourceUnavailable FindingCode = "SourceUnavailable"
)

// Malformed is the finding for a faulty object.
func Malformed(object, message string) Finding {
	return Finding{Code: MalformedObject, Severity: SeverityWarning, Object: object, Message: message, Remedy: "correct the object"}
}

// Unavailable is the finding for an API or a cloud that did not answer in full.
func Unavailable(source, message string) Finding {
	return Finding{
		Code: SourceUnavailable, Severity: SeverityWarning, Object: source, Message: message,
		Remedy: "check that it is up, and Tandem's settings and rights for it",
	}
}

// Warnings counts the findings of SeverityWarning.
func Warnings(findings []Finding) int {
	warnings := 0
	for _, finding := range findings {
		if finding.Severity == SeverityWarning {
			warnings++
		}
	}
	return warnings
}
