package blobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/wsxd/wsxd/internal/render/term"
)

// bucket keeps blobs in an S3-compatible store.
type bucket struct {
	client s3Calls
	address
}

// s3Calls stands in for the client's own type. Were that part of a value in an interface,
// the linker would keep all its methods, and every sidecar would carry them.
type s3Calls struct {
	PutObject       func(ctx context.Context, bucket, key string, content io.Reader, size int64, md5, sha256 string, _ minio.PutObjectOptions) (minio.UploadInfo, error)
	GetObject       func(ctx context.Context, bucket, key string, _ minio.GetObjectOptions) (io.ReadCloser, minio.ObjectInfo, http.Header, error)
	StatObject      func(ctx context.Context, bucket, key string, _ minio.StatObjectOptions) (minio.ObjectInfo, error)
	RemoveObject    func(ctx context.Context, bucket, key string, _ minio.RemoveObjectOptions) error
	ListObjectsIter func(ctx context.Context, bucket string, _ minio.ListObjectsOptions) iter.Seq[minio.ObjectInfo]
}

func newBucket(at address) (*bucket, error) {
	secure := at.endpoint.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	transport.MaxIdleConnsPerHost = 64
	client, err := minio.NewCore(at.endpoint.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(at.keys.access, at.keys.secret, at.keys.session),
		Secure: secure, Region: at.region, BucketLookup: at.lookup, Transport: transport,
		MaxRetries: 2, // A daemon tries again by itself, and should hear soon that it must.
	})
	if err != nil {
		return nil, errBadEndpoint
	}
	return &bucket{s3Calls{client.PutObject, client.GetObject, client.StatObject, client.RemoveObject, client.ListObjectsIter}, at}, nil
}

// explain turns the client's error into one of this package's.
func (b *bucket) explain(err error) error {
	if err == nil {
		return nil
	}
	answer := minio.ToErrorResponse(err)
	said := term.Clip(term.Safe(b.keys.hide(strings.TrimPrefix(answer.Code+": "+err.Error(), ": "))), 300)
	switch {
	case answer.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case answer.Code == minio.NoSuchBucket:
		return fmt.Errorf("%w: %s has no bucket %q; create it first", ErrMisconfigured, b.endpoint, b.name)
	case answer.StatusCode == http.StatusForbidden && b.keys.access == "":
		return fmt.Errorf("%w: %s needs keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", ErrMisconfigured, b)
	case answer.StatusCode == http.StatusForbidden || answer.StatusCode == http.StatusUnauthorized:
		return fmt.Errorf("%w: %s refuses the keys from %s, which must list, read, write and delete (%s)", ErrMisconfigured, b, b.keys.source, said)
	case answer.StatusCode == http.StatusMovedPermanently || answer.Code == minio.AuthorizationHeaderMalformed || errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%w: %s has the wrong region or endpoint (%s)", ErrMisconfigured, b, said)
	}
	return fmt.Errorf("%w: %s: %s", ErrUnavailable, b, said)
}

// Put takes one request, since no bundle is large enough to need parts. So none can be left behind.
func (b *bucket) Put(ctx context.Context, id, localFile string) error {
	if !isID(id) {
		return fs.ErrInvalid
	}
	file, err := os.Open(localFile)
	if err != nil {
		return failed(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return failed(err)
	}
	// The id is signed as the content's hash, which the server can check.
	_, err = b.client.PutObject(ctx, b.name, b.prefix+nameOf(id), file, info.Size(), "", id,
		minio.PutObjectOptions{ContentType: "application/zip", DisableContentSha256: true})
	return b.explainWrite(err)
}

// explainWrite is explain for a request that no missing zip can fail.
func (b *bucket) explainWrite(err error) error {
	if err = b.explain(err); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s answers 404", ErrUnavailable, b)
	}
	return err
}

func (b *bucket) Open(ctx context.Context, id string) (*Blob, error) {
	if !isID(id) {
		return nil, fs.ErrNotExist
	}
	first, err := b.block(ctx, id, 0)
	if err != nil {
		return nil, err
	}
	return &Blob{Info: first.of, content: &object{bucket: b, info: first.of, blocks: []block{first}}}, nil
}

func (b *bucket) block(ctx context.Context, id string, offset int64) (block, error) {
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+blockSize-1); err != nil {
		return block{}, err
	}
	body, info, header, err := b.client.GetObject(ctx, b.name, b.prefix+nameOf(id), options)
	if offset == 0 && minio.ToErrorResponse(err).StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return block{of: Info{ID: id}}, nil // It is empty.
	} else if err != nil {
		return block{}, b.explain(err)
	}
	defer body.Close()
	size := info.Size
	_, whole, ranged := strings.Cut(header.Get("Content-Range"), "/")
	if ranged {
		size, err = strconv.ParseInt(whole, 10, 64)
	}
	if err != nil || size < offset || !ranged && offset > 0 {
		return block{}, fmt.Errorf("%w: %s sent another part of a zip than was asked for", ErrUnavailable, b)
	}
	content := make([]byte, min(size-offset, blockSize))
	_, err = io.ReadFull(body, content)
	return block{Info{id, size, info.LastModified}, offset, content}, b.explain(err)
}

func (b *bucket) Stat(ctx context.Context, id string) (Info, error) {
	if !isID(id) {
		return Info{}, fs.ErrNotExist
	}
	info, err := b.client.StatObject(ctx, b.name, b.prefix+nameOf(id), minio.StatObjectOptions{})
	return Info{id, info.Size, info.LastModified}, b.explain(err)
}

func (b *bucket) Delete(ctx context.Context, id string) error {
	if !isID(id) {
		return nil
	}
	// S3 answers 204 for an unknown key, but not all of its likes do.
	return b.explain(b.client.RemoveObject(ctx, b.name, b.prefix+nameOf(id), minio.RemoveObjectOptions{}))
}

func (b *bucket) walk(ctx context.Context, visit func(Info) error) error {
	for found := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix, Recursive: true}) {
		if found.Err != nil {
			return b.explainWrite(found.Err)
		}
		if err := visit(Info{idOf(strings.TrimPrefix(found.Key, b.prefix)), found.Size, found.LastModified}); err != nil {
			return err
		}
	}
	return ctx.Err() // The client ends a cancelled listing as it does a whole one.
}

func (*bucket) Sweep(context.Context, time.Time) error { return nil }

func (b *bucket) writeMark(ctx context.Context) error {
	_, err := b.client.PutObject(ctx, b.name, b.prefix+markName, strings.NewReader(""), 0, "", "", minio.PutObjectOptions{DisableContentSha256: true})
	return b.explainWrite(err)
}

// findMark asks with GET, whose refusal has a body that says why.
func (b *bucket) findMark(ctx context.Context) error {
	body, _, _, err := b.client.GetObject(ctx, b.name, b.prefix+markName, minio.GetObjectOptions{})
	if err == nil {
		body.Close()
	}
	return b.explain(err)
}
