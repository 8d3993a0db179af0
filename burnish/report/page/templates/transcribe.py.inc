import burnish

package = burnish.load(".")
text = package.transcribe("recording.mp3")  # or an array; the language is detected
