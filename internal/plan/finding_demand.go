package plan

// Findings about pods that do not exist yet.
const (
	QuotasUnread         FindingCode = "QuotasUnread"
	ResizeStalled        FindingCode = "ResizeStalled"
	JobsNotStarted       FindingCode = "JobsNotStarted"
	JobExceedsNodes      FindingCode = "JobExceedsNodes"
	TriggerTargetUnknown FindingCode = "TriggerTargetUnknown"
)
