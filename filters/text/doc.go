// Package text holds the filters that work on one record at a time: words,
// grep, number and select. Importing it registers them.
package text
