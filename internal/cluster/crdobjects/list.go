package crdobjects

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PageSize is the most objects that one request lists.
const PageSize = 500

const metadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

// List says which form of a CRD's objects to read.
type List struct {
	CRD     *CRD
	Version string
	// AlsoAt names other versions at which to read each page.
	AlsoAt []string
	// MetadataOnly leaves the content out.
	MetadataOnly bool
	// MayOutlastCompaction goes on with newer objects once etcd has dropped the revision at which the list began.
	MayOutlastCompaction bool
}

// Page is one part of a list.
type Page struct {
	Objects []Object
	// Revision is that of the cluster when it made the page.
	Revision int64
	// Seen counts the objects up to the end of this page, and Total those of the whole list.
	Seen, Total int

	// others holds the objects at the versions of AlsoAt.
	others map[ID][]Object
}

type listAnswer struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []Object        `json:"items"`
}

// EachPage visits a CRD's objects in all namespaces, with one page in memory at a time. There is at least one page.
func (c *Client) EachPage(ctx context.Context, list List, visit func(Page) error) error {
	for seen, token := 0, ""; ; {
		answer, err := c.listPage(ctx, list, list.Version, token, "")
		if err != nil {
			return err
		}
		seen += len(answer.Items)
		page := Page{Objects: answer.Items, Revision: Revision(answer.Metadata.ResourceVersion), Seen: seen, Total: seen, others: map[ID][]Object{}}
		if more := answer.Metadata.RemainingItemCount; more != nil {
			page.Total += int(*more)
		}
		for _, version := range list.AlsoAt {
			// A token holds a key and a revision, so it leads to the same page at every version.
			other, err := c.listPage(ctx, list, version, token, answer.Metadata.ResourceVersion)
			if err != nil {
				return err
			}
			for _, object := range other.Items {
				page.others[object.ID] = append(page.others[object.ID], object)
			}
		}
		if token = answer.Metadata.Continue; ctx.Err() != nil {
			return ctx.Err()
		}
		if err := visit(page); err != nil || token == "" {
			return err
		}
	}
}

// listPage reads the page at a token. With no token it reads the first, at the resourceVersion if one is given.
func (c *Client) listPage(ctx context.Context, list List, version, token, resourceVersion string) (answer listAnswer, err error) {
	request := c.Request(http.MethodGet, list.CRD, version, ID{}).Param("limit", strconv.Itoa(PageSize))
	if list.MetadataOnly {
		request.SetHeader("Accept", metadataList)
	}
	if token != "" {
		request.Param("continue", token)
	} else if resourceVersion != "" {
		request.Param("resourceVersion", resourceVersion).Param("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
	}
	err = Do(ctx, request, &answer)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && list.MayOutlastCompaction && apierrors.IsResourceExpired(err) {
		if next := status.ErrStatus.Continue; next != "" && next != token {
			return c.listPage(ctx, list, version, next, "")
		}
	}
	if err != nil {
		return answer, fmt.Errorf("the cluster cannot list %s at %s: %w", list.CRD.Name, version, err)
	}
	return answer, nil
}
