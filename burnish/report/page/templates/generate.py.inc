import burnish

package = burnish.load(".")
tokens = package.generate(input_ids, max_new_tokens=50)  # a list, an array or a tensor
text = package.generate("It was", max_new_tokens=50)  # if the package has a tokenizer
