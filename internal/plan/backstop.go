package plan

// OrderDidNotHelp says that an order brought a node that its pods did not use, and is not made again.
const OrderDidNotHelp FindingCode = "OrderDidNotHelp"

// CheckOrderDidNotHelp is the same, as the reason that a pod gets no node.
const CheckOrderDidNotHelp Check = "OrderDidNotHelp"
