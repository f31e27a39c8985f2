package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/tandem/tandem/internal/source/kinds"
	"github.com/tandem/tandem/internal/words"
)

const (
	// maxBytes bounds all input together.
	maxBytes  = 4 << 30
	stdinPath = "-"
	// headLength is read first, to refuse what is not text.
	headLength = 4096
)

var errTooLarge = fmt.Errorf("the input is beyond the limit of %d GiB", maxBytes>>30)

// file is one file to read. The size of a stream is zero until it has been read.
type file struct {
	path string
	size int64
}

func (f file) name() string {
	if f.path == stdinPath {
		return "standard input"
	}
	return kinds.Printable(f.path)
}

// expand replaces each folder by its YAML and JSON files, in the order of their names.
func expand(paths []string) ([]file, error) {
	var files []file
	for _, path := range paths {
		found, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

func filesAt(path string) ([]file, error) {
	if path == stdinPath {
		return []file{{path: path}}, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, pathError(path, err)
	}
	if !info.IsDir() {
		return []file{{path, info.Size()}}, nil
	}
	files, err := walk(path, []fs.FileInfo{info})
	if err == nil && len(files) == 0 {
		err = pathError(path, errors.New("the folder holds no .yaml, .yml or .json file"))
	}
	return files, err
}

// walk follows links, except back into the folders that it is already in.
func walk(folder string, within []fs.FileInfo) ([]file, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, pathError(folder, err)
	}
	var files []file
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		wanted := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
		info, err := os.Stat(path)
		switch {
		case err != nil && wanted:
			return nil, pathError(path, err)
		case err != nil:
		case info.Mode().IsRegular() && wanted:
			files = append(files, file{path, info.Size()})
		case info.IsDir() && !slices.ContainsFunc(within, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }):
			below, err := walk(path, append(within, info))
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		}
	}
	return files, nil
}

func pathError(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("%s: %w", file{path: path}.name(), err)
}

// read returns the file's bytes, if they are text and no more than limit.
func (f file) read(stdin io.Reader, limit int64) ([]byte, error) {
	reader := stdin
	if f.path != stdinPath {
		opened, err := os.Open(f.path)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		reader = opened
	}
	var content bytes.Buffer
	if _, err := content.ReadFrom(io.LimitReader(reader, headLength)); err != nil {
		return nil, err
	}
	if _, err := words.Decode(content.Bytes()); err != nil {
		return nil, err
	}
	content.Grow(int(f.size) + bytes.MinRead)
	if _, err := content.ReadFrom(io.LimitReader(reader, limit+1-int64(content.Len()))); err != nil {
		return nil, err
	}
	if int64(content.Len()) > limit {
		return nil, errTooLarge
	}
	return content.Bytes(), nil
}

// progressStep is how many bytes pass between two reports.
const progressStep = 1 << 20

// meter turns the work of all goroutines into one caller's reports. A byte
// counts half when it has been cut out, and half when it has been decoded.
type meter struct {
	report func(file string, done, total int64)

	mutex               sync.Mutex
	file                string
	halves, total, told int64
	// end is where the current file ends.
	end int64
}

func (m *meter) start(f file, size int) {
	m.total += int64(size) - f.size
	m.file, m.halves = f.name(), 2*m.end
	m.end += int64(size)
}

func (m *meter) advance(bytes int) {
	if m.report == nil {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.halves += int64(bytes)
	if done := min(m.halves/2, m.end); done-m.told >= progressStep {
		m.tell(done)
	}
}

func (m *meter) finish() {
	if m.report != nil {
		m.tell(m.end)
	}
}

func (m *meter) tell(done int64) {
	m.told = done
	m.report(m.file, done, m.total)
}
