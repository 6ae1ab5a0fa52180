// Package v1beta1 holds an earlier Greeting API, which calls the name "who".
package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "example.com/greeter/api/v1"
)

type Greeting struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   GreetingSpec      `json:"spec,omitempty"`
	Status v1.GreetingStatus `json:"status,omitempty"`
}

type GreetingSpec struct {
	Who string `json:"who"`
}

func (in *Greeting) DeepCopyObject() runtime.Object {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}

func (in *Greeting) ConvertTo(hub conversion.Hub) error {
	out := hub.(*v1.Greeting)
	out.ObjectMeta, out.Spec.Name, out.Status = in.ObjectMeta, in.Spec.Who, in.Status
	return nil
}

func (in *Greeting) ConvertFrom(hub conversion.Hub) error {
	from := hub.(*v1.Greeting)
	in.ObjectMeta, in.Spec.Who, in.Status = from.ObjectMeta, from.Spec.Name, from.Status
	return nil
}

func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(schema.GroupVersion{Group: "go.example.com", Version: "v1beta1"}, &Greeting{})
}
