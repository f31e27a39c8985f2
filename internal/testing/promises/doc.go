// Package promises holds only tests, of what users and importers rely on: the
// record of names in testdata, the JSON Schemas, and the direction of imports.
package promises
