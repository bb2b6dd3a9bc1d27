package webhook

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/snugbot/snug/manifests/workload"
	"github.com/snugbot/snug/recommender/internal/source"
	"github.com/snugbot/snug/recommender/pause"
	"github.com/snugbot/snug/recommender/sizing"
)

// lookupTimeout keeps a question to the API server well within the time that the API server waits for us.
const lookupTimeout = time.Second

// maxOwners ends the walk up a chain of owners, which nothing keeps from being a circle.
const maxOwners = 5

// byTarget indexes VPAs and HPAs by the workload that they name.
const byTarget = "target"

// A cluster is what the webhook remembers of the API server's objects.
type cluster struct {
	// vpas holds *storedVPA. The next four hold *unstructured.Unstructured.
	vpas, hpas, ranges, quotas, pauses cache.Indexer
	// owners holds *metav1.PartialObjectMetadata, for each kind of workload that is served.
	owners map[schema.GroupKind]ownerCache
	client dynamic.Interface
}

type ownerCache struct {
	cache.Store
	resource schema.GroupVersionResource
}

// A storedVPA is a VPA that was parsed once, as it arrived. One that can't be read has an err, and costs only itself.
type storedVPA struct {
	*sizing.VPA
	recommendations []sizing.Recommendation
	err             error
}

func parseVPA(object workload.Object) *storedVPA {
	vpa, err := sizing.ParseVPA(object)
	vpa.Labels = map[string]string{sizing.KeptLabel: object.Text("metadata", "labels", sizing.KeptLabel)}
	if err == nil {
		err = object.Map("status").Decode(&vpa.Status)
	}
	var status source.Result
	if err == nil {
		status, err = source.Statuses([]source.VPA{*vpa}, workload.Filter{})
	}
	vpa.Status.Recommendation, vpa.Status.Conditions = nil, nil
	return &storedVPA{VPA: vpa, recommendations: status.Recommendations, err: err}
}

func targetOf(item any) ([]string, error) {
	switch item := item.(type) {
	case *storedVPA:
		return []string{sizing.Target(item.VPA).String()}, nil
	case *unstructured.Unstructured:
		target := workload.Object(item.Object).Map("spec", "scaleTargetRef")
		return []string{workload.Ref{Namespace: item.GetNamespace(), Kind: target.Text("kind"), Name: target.Text("name")}.String()}, nil
	default:
		return nil, nil
	}
}

var indexes = cache.Indexers{byTarget: targetOf, cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}

// vpasOf leaves out a VPA that the recommender keeps: it sizes nothing, and makes way for any other.
func (c *cluster) vpasOf(target workload.Ref) []*storedVPA {
	items, _ := c.vpas.ByIndex(byTarget, target.String()) // it fails only for an unknown index
	var vpas []*storedVPA
	for _, item := range items {
		if vpa := item.(*storedVPA); !sizing.Kept(vpa.VPA) {
			vpas = append(vpas, vpa)
		}
	}
	return vpas
}

func indexed(store cache.Indexer, index, value string) []workload.Object {
	items, _ := store.ByIndex(index, value)
	objects := make([]workload.Object, len(items))
	for i, item := range items {
		objects[i] = item.(*unstructured.Unstructured).Object
	}
	return objects
}

func (c *cluster) paused(now time.Time) bool {
	for _, item := range c.pauses.List() {
		var stored corev1.ConfigMap
		if workload.Object(item.(*unstructured.Unstructured).Object).Decode(&stored) != nil || pause.Parse(&stored).Holds(now) {
			return true
		}
	}
	return false
}

// An owner is a pod's controller, or that one's.
type owner struct {
	workload.Ref
	ignored bool
}

// ownersOf follows owner references from a pod outwards. Labels and names play no part.
func (c *cluster) ownersOf(ctx context.Context, namespace string, object metav1.Object) ([]owner, error) {
	var owners []owner
	for ref := metav1.GetControllerOf(object); ref != nil && len(owners) < maxOwners; ref = metav1.GetControllerOf(object) {
		found := owner{Ref: workload.Ref{Namespace: namespace, Kind: ref.Kind, Name: ref.Name}}
		known, ok := c.owners[schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()]
		if !ok {
			return append(owners, found), nil
		}
		var err error
		if object, err = c.owner(ctx, known, namespace, ref); err != nil {
			return nil, fmt.Errorf("look up the owner %s: %w", found.Ref, err)
		} else if object == nil {
			break
		}
		found.ignored = (&workload.Workload{Annotations: object.GetAnnotations()}).Ignored()
		owners = append(owners, found)
	}
	return owners, nil
}

// owner returns nil for one that is gone. It asks the API server only for one that is too new for the cache, as a
// ReplicaSet may be when its first pod arrives.
func (c *cluster) owner(ctx context.Context, known ownerCache, namespace string, ref *metav1.OwnerReference) (metav1.Object, error) {
	if item, ok, _ := known.GetByKey(namespace + "/" + ref.Name); ok && item.(metav1.Object).GetUID() == ref.UID {
		return item.(metav1.Object), nil
	}
	live, err := c.get(ctx, known.resource, namespace, ref.Name)
	if apierrors.IsNotFound(err) || err == nil && live.GetUID() != ref.UID {
		return nil, nil
	}
	return live, err
}

var errUnknownKind = errors.New("snug can't read the containers of that kind")

// workload reads a VPA's target from the API server: VPAs are seldom written, and often just after their workload.
func (c *cluster) workload(ctx context.Context, target workload.Ref) (*workload.Workload, error) {
	for kind, known := range c.owners {
		if kind.Kind != target.Kind {
			continue
		}
		live, err := c.get(ctx, known.resource, target.Namespace, target.Name)
		if err != nil {
			return nil, err
		}
		if parsed := workload.Parse([]workload.Object{live.Object}); len(parsed) > 0 {
			return parsed[0], nil
		}
	}
	return nil, errUnknownKind
}

func (c *cluster) get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*unstructured.Unstructured, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return c.client.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
}
