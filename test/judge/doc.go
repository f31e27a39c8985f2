// Package judge has the real kube-scheduler confirm Tandem's plans for random
// clusters. TANDEM_JUDGE_SEEDS, such as 1-200 or 17, chooses the clusters.
package judge
