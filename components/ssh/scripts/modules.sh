# A program of several Python files.

put_modules() { # FOLDER NAME TEXT NAME TEXT ...
  local folder=$1 file names=()
  shift
  while (($#)); do
    put "$folder/$1" "$2"
    names+=("$1")
    shift 2
  done
  for file in "$folder"/*; do
    [[ ! -e $file || " ${names[*]} " == *" ${file##*/} "* ]] || remove "$file"
  done
}
