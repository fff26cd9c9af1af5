{
 "seats": [
  {
   "name": "a",
   "model": "openai/a",
   "retries": 0,
   "price": {
    "input": 0,
    "output": 0
   }
  },
  {
   "name": "b",
   "model": "openai/b",
   "retries": 0,
   "price": {
    "input": 0,
    "output": 0
   }
  },
  {
   "name": "c",
   "model": "openai/c",
   "retries": 0,
   "price": {
    "input": 0,
    "output": 0
   }
  }
 ],
 "protocol": {
  "rounds": 1
 },
 "candidates": [
  "yes",
  "no"
 ],
 "task": {
  "instructions": "Say yes if the number is odd.",
  "template": "Case: {{ case }}\nNote: {{ note }}"
 }
}
