import burnish

package = burnish.load(".")
tokens = package.generate(input_ids, max_new_tokens=50)
