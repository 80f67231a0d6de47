struct Person {
  1: required string userName
  3: optional list<string> interests
  4: string source = "web"
}
