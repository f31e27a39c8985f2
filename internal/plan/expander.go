package plan

// CheckExpander refuses a group because the gRPC expander's server chose none.
const CheckExpander Check = "Expander"

// ExpanderUnanswered says that the gRPC expander narrowed no groups, for lack of an answer.
const ExpanderUnanswered FindingCode = "ExpanderUnanswered"
