package main

const moveRegion = `kubectl patch configmap settings -p '{"data": {"region": "us-east"}}'`

const outageColumns = `-o 'custom-columns=NAME:.metadata.name,OUTAGE BLOCKS:.status.outageBlocks'`

var script = []step{
	{title: "Create a locked ConfigMap.", command: "cat examples/locks/settings.yaml"},
	{command: "kubectl apply -f examples/locks/settings.yaml", prints: "created"},
	{
		title: "An update is refused, even for a cluster admin.", command: moveRegion, fails: true,
		prints: "is create-only",
	},
	{
		title: "A server-side dry run says so beforehand.", command: moveRegion + " --dry-run=server", fails: true,
		prints: "is create-only",
	},

	{
		title:   "With on-update: ignore, the update succeeds and the stored value stays.",
		command: "kubectl apply -f examples/locks/generated-secret.yaml",
	},
	{command: `kubectl patch secret database -p '{"stringData": {"password": "second"}}'`, prints: "was ignored"},
	{command: `kubectl get secret database -o go-template='{{.data.password | base64decode}}'`, prints: "first"},

	{
		title:   "Unlock the ConfigMap, and the update goes through.",
		command: "kubectl belay unlock configmap settings",
	},
	{command: moveRegion, prints: "patched"},

	{title: "Install a policy that validates and one that mutates.", command: "kubectl apply -f examples/policies"},
	{command: "kubectl wait --for=condition=Ready --timeout=2m bpol --all"},
	{
		title:   "A rule on Pods stops the Deployment that would create them.",
		command: "kubectl create deployment web --image=nginx", fails: true, prints: "images must come from",
	},
	{
		title: "The mutation adds a label.", command: "kubectl create configmap notes -o jsonpath='{.metadata.labels}'",
		prints: `{"owner":"default"}`,
	},

	{
		title:   "kubectl's dry run of a release trips over the release's own new namespace.",
		command: "kubectl apply --dry-run=server -f examples/release", fails: true,
		prints: `namespaces "shop" not found`,
	},
	{
		title:   "kubectl belay check sees past that, to the Pods that would be refused.",
		command: "kubectl belay check -f examples/release", fails: true, prints: "hostPID",
	},

	{
		title:   "The rule on images is screened: the API server itself knows what complies with it.",
		command: "kubectl get bpol " + outageColumns, prints: "Violations",
	},
	{
		title: "Belay is now stopped. A good Pod is still admitted.", stopsBelay: true,
		command: "kubectl run good --image=registry.example/web:1", prints: "created",
	},
	{
		title: "A bad one is still refused.", command: "kubectl run bad --image=nginx", fails: true,
		prints: "failed calling webhook",
	},
}
