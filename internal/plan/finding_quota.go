package plan

// CheckCapacityQuota refuses a node that a CapacityQuota has no room for.
const CheckCapacityQuota Check = "CapacityQuota"

// The findings on CapacityQuotas.
const (
	CapacityQuotaInvalid FindingCode = "CapacityQuotaInvalid"
	CapacityQuotaIgnored FindingCode = "CapacityQuotaIgnored"
)
