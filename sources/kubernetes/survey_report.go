package kubernetes

// Survey says what Sluice would make of what was written for ingress-nginx. Its JSON is documented, and no list in it is null.
type Survey struct {
	// OK says that nothing would be closed or lost, and that no document is invalid.
	OK bool `json:"ok"`
	// Server is the API server that was read, if any.
	Server string `json:"server,omitempty"`
	// Both lists have the worst outcomes first.
	Ingresses  []Surveyed `json:"ingresses"`
	ConfigMaps []Surveyed `json:"configMaps"`
	// OtherClasses has the Ingresses that were passed over, as "NAMESPACE/NAME".
	OtherClasses []string    `json:"otherClasses"`
	Invalid      []string    `json:"invalid"`
	Warnings     []string    `json:"warnings"`
	Total        SurveyTotal `json:"total"`
}

// Outcome is what becomes of an object as a whole.
type Outcome string

// The outcomes, from the worst.
const (
	Closed       Outcome = "closed"
	PartlyServed Outcome = "partly served"
	Served       Outcome = "served"
)

// Surveyed is an Ingress, or a ConfigMap of the controller.
type Surveyed struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Class     string `json:"class"`
	// Place is where it is in the files.
	Place    string    `json:"place,omitempty"`
	Outcome  Outcome   `json:"outcome"`
	Findings []Finding `json:"findings"`
	Faults   []string  `json:"faults"`
	Warnings []string  `json:"warnings"`
}

// Finding is the verdict on an annotation, or on a key of a ConfigMap.
type Finding struct {
	Key     string `json:"key"`
	Verdict string `json:"verdict"`
	Note    string `json:"note"`
	Closes  bool   `json:"closes"`
}

// SurveyTotal counts Ingresses by outcome, and their annotations by verdict.
type SurveyTotal struct {
	Ingresses    int `json:"ingresses"`
	Served       int `json:"served"`
	PartlyServed int `json:"partlyServed"`
	Closed       int `json:"closed"`

	Annotations int `json:"annotations"`
	Same        int `json:"same"`
	Differs     int `json:"differs"`
	NoEffect    int `json:"noEffect"`
	Unsupported int `json:"unsupported"`
}
