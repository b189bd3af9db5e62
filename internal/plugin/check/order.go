package check

// The stages of an apply, in order. Objects of one stage are written in parallel.
const (
	// stageExceptions is first, since a Namespace or CRD may need one.
	stageExceptions = iota
	stageDefinitions
	// stagePolicyInputs is what a policy needs before it is in force.
	stagePolicyInputs
	stagePolicies
	stageIdentities
	stageSettings
	stageWorkloads
	// stageHooks comes after the workloads that serve them, which a hook that cannot answer would block.
	stageHooks
	// stageOnce is last, so that running again after an interrupt is least likely to create one twice.
	stageOnce
)

const aggregateToBelay = "belay.dev/aggregate-to-belay"

// applyRank returns the function that gives each item its stage.
func (p *plan) applyRank() func(*item) int {
	inputs := p.policyInputs()
	// A bundle that installs Belay has nobody to enforce its policies until its workloads run.
	installsBelay := p.find(kindCRD, "", "policies.belay.dev") != nil
	return func(it *item) int {
		switch {
		case it.GetName() == "":
			return stageOnce
		case it.is(kindException) && it.served:
			return stageExceptions
		case it.is(kindNamespace, kindCRD):
			return stageDefinitions
		case it.is(kindException), inputs.isParameter(it), it.is(kindClusterRole) && it.GetLabels()[aggregateToBelay] == "true":
			return stagePolicyInputs
		case it.is(kindPolicy) && installsBelay:
			return stageWorkloads
		case it.is(webhookKinds...), it.is("APIService.apiregistration.k8s.io"):
			return stageHooks
		case it.is(policyKinds...):
			return stagePolicies
		case it.is(kindServiceAccount, kindRole, kindClusterRole, kindPriorityClass, kindRuntimeClass,
			"LimitRange", "ResourceQuota", "StorageClass.storage.k8s.io", "IngressClass.networking.k8s.io"):
			return stageIdentities
		case it.is(kindRoleBinding, kindClusterRoleBinding, "ConfigMap", "Secret", "Service",
			"PersistentVolume", "PersistentVolumeClaim", "NetworkPolicy.networking.k8s.io"):
			return stageSettings
		}
		return stageWorkloads
	}
}
