package etcd

import clientv3 "go.etcd.io/etcd/client/v3"

// maxWindowKeys is how many keys a range may hold before the next is narrowed.
const maxWindowKeys = 8 * maxPageLen

// window narrows the reads of a scan. etcd walks its index to the end of a range,
// whatever the limit, so pages that each reach to the last key take quadratic time.
// A read reaches only over the keys that share this many bytes with its start.
type window int

// end returns where the read from start ends, in a scan that ends at last.
func (w window) end(start, last string) string {
	// No key follows an empty prefix, or one of only the highest byte, and then this is "\x00".
	if end := clientv3.GetPrefixRangeEnd(start[:min(int(w), len(start))]); end > start {
		return min(end, last)
	}
	return last
}

// after returns a narrower window if a read found too many keys in this one, and a wider one if it found none.
func (w window) after(read *clientv3.GetResponse) window {
	if len(read.Kvs) == 0 {
		return max(w-1, 0)
	}
	if read.Count <= maxWindowKeys {
		return w
	}
	first, last, shared := read.Kvs[0].Key, read.Kvs[len(read.Kvs)-1].Key, 0
	for shared < min(len(first), len(last)) && first[shared] == last[shared] {
		shared++
	}
	return max(w+1, window(shared))
}
