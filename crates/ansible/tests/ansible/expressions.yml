broken: "{{ nothing }}"
name: web-01.example.com
nested: {a: {b: 1}, list: [3, 1, 2], text: "{{ name | upper }}"}
users: [{name: a, admin: true}, {name: b, admin: false}]
verbatim: !unsafe ["{{ a }}"]
kubewright:
  results:
    - "{{ broken | default('fallback') }}"
    - "{{ nothing.at.all | d('deep') }}"
    - "{{ broken is defined }}"
    - "{{ '' | default('empty', true) }}"
    - "a{{ 'b' if false }}c"
    - "{{ true }} and {{ 1 + 1 }}"
    - "{{ nested }}"
    - "{{ verbatim[0][3] }}"
    - "{{ nested.list | sort | join('-') }}"
    - "{{ nested | combine({'a': {'c': 2}}, recursive=true) }}"
    - "{{ nested.a | ansible.builtin.dict2items }}"
    - "{{ [{'key': 'k', 'value': 'v'}] | items2dict }}"
    - "{{ users | selectattr('admin') | map(attribute='name') | list }}"
    - "{{ users | rejectattr('name', 'match', 'a') | list | length > 0 }}"
    - "{{ [1, [2, [3]]] | flatten }}"
    - "{{ groups['all'] | difference(groups['master']) }}"
    - "{{ groups['master'] | map('extract', hostvars, 'ansible_host') | join(',') }}"
    - "{{ hostvars[groups['master'][1]].ansible_host }}"
    - "{{ hostvars[groups.node.0]['flag'] | default(groups['node'][0]) }}"
    - "{{ inventory_hostname_short }} {{ group_names | join }} {{ 'master' in group_names }}"
    - "{{ groups['master'].index(inventory_hostname) }}x"
    - "{{ name.split('.')[0].replace('-', '_') }}"
    - "{{ name.startswith('web') | ternary('y', 'n') }}"
    - '{{ name | regex_replace(''^(\w+)-(\d+)\..*'', ''\2$\1'') }}'
    - '{{ name | regex_search(''\d+'') }}x'
    - '{{ name | regex_findall(''e[a-z]'') }}'
    - "{{ ['yes', 'On', 'no', 1, 'false'] | map('bool') | list }}"
    - "{{ 'v1.30.2' is version('v1.9', '>=') }}"
    - "{{ '%s:%02d' | format('a', 3) }}"
    - "{{ 'abc' | b64encode }} {{ 'YWJj' | b64decode }} {{ '/a/b' | basename }} {{ '/a/b' | dirname }}"
    - "{{ ('a: [1, no]' | from_yaml).a }}"
    - "{{ lookup('vars', 'na' ~ 'me') }}{{ lookup('env', 'KUBEWRIGHT_UNSET') }}"
    - "{% for host in groups['master'] %}{{ hostvars[host].n }}{{ ',' if not loop.last else ';' }}{% endfor %}"
    - "{% set all = [] %}{% for n in nested.list %}{% set _ = all.append(n * 2) %}{% endfor %}{{ all }}"
    - "{%- set map = {} -%}{%- if map.update({'k': n}) -%}{%- endif -%}{{ map }}"
    - |
      {% if n == 1 %}
      one
      {% endif %}
      two
