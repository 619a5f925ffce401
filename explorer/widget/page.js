function h(n,e={},...t){let[o,...r]=n.split("."),i=document.createElement(o);i.classList.add(...r);for(let[s,l]of Object.entries(e))l!==void 0&&(s.includes("-")||s==="role"?i.setAttribute(s,String(l)):Object.assign(i,{[s]:l}));return w(i,...t),i}function w(n,...e){n.replaceChildren(...e.flat().filter(t=>!!t))}function Se(n){let e="http://www.w3.org/2000/svg",t=document.createElementNS(e,"svg");return t.setAttribute("viewBox","0 0 16 16"),t.setAttribute("aria-hidden","true"),t.appendChild(document.createElementNS(e,"path")).setAttribute("d",n),t}function q(n,e,t){return h("button.icon",{"aria-label":n,title:n,onclick:t},Se(e))}var le="M4 4l8 8M12 4l-8 8",S=n=>String(n).replace(/(?<!\.\d*)\B(?=(\d{3})+(?!\d))/g,","),R=(n,e)=>`${S(n)} ${e}${n===1?"":"s"}`;function z(n,e=""){let t=Math.min(5,Math.max(0,Math.floor(Math.log10(Math.abs(n)||1)/3)));return`${Number((n/1e3**t).toPrecision(3))} ${["","k","M","G","T","P"][t]}${e}`.trim()}function L(n,e){return e.some(Boolean)?[h("h4",{},n),...e]:[]}function B(n){return h("dl",{},...n.map(([e,t])=>t&&[h("dt",{},e),h("dd",{},t)]))}var ne=n=>n.map(e=>h("p.problem",{},e));function He(n){let e=atob(n),t=new Uint8Array(e.length);for(let o=0;o<e.length;o++)t[o]=e.charCodeAt(o);return new Blob([t])}var xo=40,ze=class{constructor(e){this.source=e;this.live=e.live,this.history=this.latest=e.history}source;root=h("div.explorer",{tabIndex:0,"aria-busy":!0,"data-lm-suppress-shortcuts":!0,"data-jp-suppress-context-menu":!0});actions=[];live;history;mode="diff";selection=null;lit=null;base=null;region=null;listeners=new Map;jobs=0;moves=0;latest;connect(){this.source.listen((e,t)=>{e==="history"?this.receive(t):e==="target"?this.follow(t):e==="lit"?this.light(t.nodes?.length?t:null):this.fire(`kernel ${e}`,t)})}get after(){return this.region?.graph??this.history.steps[this.history.index].graph}get before(){let{steps:e,index:t}=this.history,o=this.base??Math.max(t-1,0);return(this.region??(typeof o=="number"?e[o]:o)).graph}on(e,t){this.listeners.set(e,[...this.listeners.get(e)??[],t])}onKernel(e,t){this.on(`kernel ${e}`,t)}emit(e,t){this.fire(e,t)}fire(e,t){for(let o of this.listeners.get(e)??[])o(t)}ask(e,t={}){return this.source.ask(e,t)}command(e,t={}){return this.busy(this.source.ask(e,t,!0))}async busy(e){this.jobs++,this.root.ariaBusy="true";try{return await e}catch(t){this.emit("message",t.message)}finally{this.root.ariaBusy=String(--this.jobs>0)}}async settled(){do await new Promise(e=>setTimeout(e,xo));while(this.jobs&&this.root.isConnected)}async goto(e){e<0||e>=this.history.steps.length||e===this.history.index||(this.adopt({...this.history,index:e}),this.live&&(this.moves++,await this.command("goto",{index:e}),this.moves--,this.receive(this.latest)))}next(){let{index:e,steps:t}=this.history;e<t.length-1?this.goto(e+1):this.live&&this.command("step")}compare(e){this.reframe(()=>{this.base=e})}isolate(e){this.reframe(()=>{this.region=e})}setMode(e){this.mode=e,this.emit("look")}select(e){this.selection=e,this.source.select(e),this.emit("select",e)}reveal(...e){this.emit("reveal",e)}show(e){this.select(e),this.reveal(e)}light(e){this.lit=e,this.emit("look")}action(e){return this.actions.push(e),e}follow(e){JSON.stringify(e)!==JSON.stringify(this.selection)&&(this.selection=e,this.emit("select",e),e&&this.reveal(e))}receive(e){e.revision>this.latest.revision&&(this.latest=e),!this.moves&&this.latest!==this.history&&this.adopt(this.latest)}adopt(e){let{index:t,steps:o}=this.history,r=e.index!==t||e.steps[t].graph!==o[t].graph;this.reframe(()=>{this.history=e,r&&(this.region=null),(r||typeof this.base=="number"&&this.base>=e.steps.length)&&(this.base=null)}),this.emit("history",e)}reframe(e){let t=()=>`${this.before} ${this.after} ${this.history.index} ${JSON.stringify(this.base)}`,o=t();e(),t()!==o&&this.emit("frame")}};var Nt=`/* The toolbar and the side panels. */
.explorer {
  & > header {
    position: relative;
    display: flex;
    gap: 1px;
    align-items: center;
    padding: 4px 6px;
    border-bottom: 1px solid var(--line);
  }
  &[aria-busy="true"] > header::after {
    position: absolute;
    inset: auto 0 -1px;
    height: 2px;
    background: var(--accent);
    content: "";
    opacity: 0;
    animation: explorer-busy 0.7s 0.3s infinite alternate;
  }
  & .stepping {
    display: flex;
    flex: 1;
    align-items: center;
    min-width: 110px;
    margin-left: 4px;
    & svg {
      fill: currentColor;
    }
    & .title {
      margin: 0 8px;
      overflow: hidden;
      color: var(--muted);
      text-overflow: ellipsis;
      white-space: nowrap;
    }
    & b {
      margin-right: 8px;
      color: var(--ink);
      font-weight: 600;
    }
  }
  & .middle {
    position: relative;
    display: flex;
    flex: 1;
    min-height: 0;
  }
  & aside {
    display: flex;
    flex: none;
    flex-direction: column;
    background: var(--paper);
    &.left {
      width: clamp(150px, 17cqw, 220px);
      border-right: 1px solid var(--line);
      & .panel {
        padding: 4px;
      }
    }
    &.right {
      width: clamp(236px, 24cqw, 340px);
      border-left: 1px solid var(--line);
    }
  }
  & .tabs {
    display: flex;
    border-bottom: 1px solid var(--line);
    & button {
      flex: auto;
      padding: 6px 0;
      border: 0;
      border-radius: 0;
      color: var(--muted);
    }
    & [aria-selected="true"] {
      box-shadow: inset 0 -2px var(--accent);
      color: var(--ink);
    }
  }
  & .panel {
    flex: 1;
    min-height: 0;
    padding: 8px 12px;
    overflow: auto;
    overflow-wrap: anywhere;
    overscroll-behavior: contain;
  }

  & .search {
    flex: 0 1 clamp(90px, 15cqw, 220px);
    min-width: 80px;
    height: 26px;
    margin-right: 4px;
  }
  & .menu {
    position: relative;
    display: flex;
    & > div {
      position: absolute;
      top: 100%;
      right: 0;
      z-index: 1;
      display: grid;
      padding: 4px;
      border: 1px solid var(--line);
      border-radius: 7px;
      background: var(--paper);
      box-shadow: var(--shadow);
      & button {
        padding: 4px 10px;
        border: 0;
        text-align: left;
        white-space: nowrap;
      }
    }
    & [aria-checked]::before {
      margin-right: 6px;
      color: var(--accent);
      content: "\u2713";
    }
    & [aria-checked="false"]::before {
      visibility: hidden;
    }
  }
}

@keyframes explorer-busy {
  to {
    opacity: 1;
  }
}
`;var ce={font:"Inter, 'Segoe UI', 'Helvetica Neue', Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif",size:{title:13,small:11,header:24,groupHeader:41,pill:24,port:17,row:15,inset:9,rowGap:32,boxGap:22,frameHeader:28,framePad:16},categories:{interface:"#64748b",constant:"#94a3b8",layer:"#3566c9",activation:"#c4552a",normalization:"#0f857b",pool:"#0e7fa3",math:"#5f7fa8",reduce:"#7c5cd6",layout:"#b08948",shape:"#b9c0ca",data:"#6b9a2f",quantize:"#c2559b",control:"#8347c9",state:"#c23a7c",unknown:"#78716c"},solid:["layer","activation","normalization","pool","control","state"],light:{paper:"#ffffff",card:"#ffffff",ink:"#1c2430",muted:"#667085",edge:"#8793a4",border:"#b6c0ce",group:"#e9eef6",frame:"#f7f9fc",accent:"#1565d8",added:"#00835f",removed:"#cf4a00",changed:"#9a6700",refined:"#0072b2",problem:"#d01c3a",lit:"#f5b800"},dark:{paper:"#14171c",card:"#1c2027",ink:"#e6eaf0",muted:"#98a2b3",edge:"#6f7b8c",border:"#4a5566",group:"#262d39",frame:"#191d24",accent:"#6aa9ff",added:"#3ccf9f",removed:"#ff8a4c",changed:"#e8c14a",refined:"#62bdf0",problem:"#ff6b81",lit:"#ffd23f"}};var $=ce.size,Te=ce.font,X=(n="unknown")=>ce.categories[n],ct=(n="")=>ce.solid.includes(n),Be=n=>n.root.dataset.theme==="dark"?ce.dark:ce.light,_t=new Map;function he(n,e,t){let o=n+e+t,r=_t.get(o);if(!r){let i=(l,a)=>Number.parseInt(l.slice(a,a+2),16);r=`#${[1,3,5].map(l=>i(n,l)*t+i(e,l)*(1-t)).map(l=>Math.round(l).toString(16).padStart(2,"0")).join("")}`,_t.set(o,r)}return r}function Ht(n){let e=matchMedia("(prefers-color-scheme: dark)"),t=()=>{let{jpThemeLight:r,vscodeThemeKind:i}=document.body.dataset,s=e.matches;r?s=r==="false":i&&(s=!i.includes("light")),n.root.dataset.theme=s?"dark":"light";for(let[l,a]of Object.entries(Be(n)))n.root.style.setProperty(`--${l}`,a);n.emit("look")},o=new MutationObserver(t);o.observe(document.body,{attributeFilter:["data-jp-theme-light","data-vscode-theme-kind"]}),e.addEventListener("change",t),n.on("close",()=>{o.disconnect(),e.removeEventListener("change",t)}),n.root.style.fontFamily=Te,t()}var wo=12,dt=(n,e,t)=>({row:n,u:e,half:t,line:{left:0,right:0}});function zt(n,e,t,o){let r=n.nets.flatMap((a,d)=>{let c=[e[a.source],...t[d]];return[...t[d],...a.readers.map(u=>e[u])].map(u=>[c[u.row-c[0].row-1],u])});r.sort((a,d)=>a[1].row-d[1].row);for(let[a,d]of r)a.u===d.u&&(d.line=a.line);let i=[...e,...t.flat()].sort((a,d)=>a.u-d.u),s=Array.from({length:Math.max(0,...i.map(({row:a})=>a+1))},()=>[]),l=[];for(let a of i){a.u*=o;let d=s[a.row].at(-1),c=d?.half&&a.half?$.boxGap-1:wo;d&&l.push([d,a,d.half+a.half+c-(a.u-d.u)]),s[a.row].push(a)}for(let[a,d,c]of l)d.line.right=Math.max(d.line.right,a.line.right+c);l.sort((a,d)=>d[0].u-a[0].u);for(let[a,d,c]of l)a.line.left=Math.max(a.line.left,d.line.left+c);for(let a of i)a.u+=(a.line.right-a.line.left)/2;return s}function Bt(n,e,t,o,r){let i=(p,u,m)=>({box:p,net:u,towards:m,u:t[p].u,ports:new Map}),s=(p,u)=>{let m=t.map(()=>[]);for(let f of u){let g=t[f.box].u-t[f.box].half,b=new Set(e[f.box]&&f.net.values);for(let x of e[f.box]?.boxes??[]){let v=g+(r?x.y+x.h/2:x.x+x.w/2);for(let y of x.box.kind===p?x.box.values??[]:[])b.has(y)&&f.ports.set(y,v)}f.ports.size?[f.u]=f.ports.values():m[f.box].push(f)}for(let[f,g]of m.entries()){g.sort((x,v)=>x.towards-v.towards);let b=ko(t[f],g.map(({towards:x})=>x),p==="in");for(let[x,v]of g.entries())v.u=b[x]}},l=(p,u)=>o[p].slice(0,t[u].row-t[n.nets[p].source].row-1).map(({u:m})=>m),a=n.nets.map((p,u)=>i(p.source,p,(o[u][0]??t[p.readers[0]??p.source]).u));s("out",a);let d=n.nets.map((p,u)=>p.readers.map(m=>i(m,p,l(u,m).at(-1)??a[u].u)));return s("in",d.flat()),{ways:n.nets.flatMap((p,u)=>d[u].flatMap((m,f)=>{let g=a[u],b=p.values.map(y=>[g.ports.get(y)??g.u,m.ports.get(y)??m.u]),x=new Map(b.map(y=>[String(y),y])).values(),v=l(u,m.box);return[...x].map(([y,k])=>({net:p,reader:m.box,sides:p.sides[f],us:[y,...v,k]}))})),starts:a.map(({u:p})=>p)}}function ko({u:n,half:e},t,o){let r=Math.max(e-10,e/2);if(t.length===1)return[o&&Math.abs(t[0]-n)<=r*.6?t[0]:n];let s=Math.min(11,2*r/(t.length-1)),l=t.map(a=>Math.abs(a-n)<=r?a:n+Math.sign(a-n)*r*.7);for(let a=1;a<l.length;a++)l[a]=Math.max(l[a],l[a-1]+s);for(let a=l.length-1;a>=0;a--)l[a]=Math.min(l[a],(l[a+1]??n+r+s)-s);return l}var Mo=230,So=6.2,ht=6,To=.3;function Dt(n,e,t,o){let r=n.boxes.map((M,E)=>{let O=e[E];return{box:M,inner:O,x:0,y:0,w:(O??M).w,h:(O??M).h}}),i=M=>t?M.h:M.w,s=M=>t?M.w:M.h,l=r.map(M=>dt(M.box.row,M.box.x,i(M)/2)),a=n.nets.map(M=>M.lanes.map((E,O)=>dt(l[M.source].row+1+O,E,0))),d=zt(n,l,a,t?To:1),{ways:c,starts:p}=Bt(n,e,l,a,t),u=d.map(()=>0);for(let M of r)u[M.box.row]=Math.max(u[M.box.row],s(M));let m=d.map(()=>$.rowGap);for(let{net:M,us:E}of c){let O=l[M.source].row;t&&(m[O]=Math.max(m[O],Math.min(pe(M),110)+22));for(let A=1;A<E.length;A++){let P=Math.min($.rowGap*3,20+Math.abs(E[A]-E[A-1])/12);m[O+A-1]=Math.max(m[O+A-1],Math.round(P))}}let f=t?n.nets.map((M,E)=>({net:M,u:p[E],room:m[l[M.source].row]-12,left:!1})):Eo(n,r,l,d,c,p),g=M=>n.boxes.some(E=>E.kind===M),b=d.flat(),x=o?o.title.length*8+44:0,v=Math.min(...b.map(({u:M,half:E})=>M-E),b[0]?.u??0)-$.framePad,y=Math.max(...b.map(({u:M,half:E})=>M+E),b[0]?.u??0)+$.framePad,k=g("in")?ht:t||!o?$.framePad:$.frameHeader+4;if(t)v-=o?$.frameHeader-8:0;else{g("in")&&(v=Math.min(v,...d[0].map(({u:M,half:E})=>M-E-x)));for(let{net:M,u:E,room:O,left:A}of f){let P=10+Math.min(O,pe(M));A?v=Math.min(v,E-P):y=Math.max(y,E+P)}y=Math.max(y,v+x)}let T=u.map((M,E)=>{let O=k;return k+=M+(E<u.length-1?m[E]:0),O});k+=g("out")?ht:$.framePad;let C=(M,E)=>t?[E,M-v]:[M-v,E];r.forEach((M,E)=>{[M.x,M.y]=C(l[E].u-i(M)/2,T[M.box.row])});let V=M=>T[l[M].row]+s(r[M]),ae=c.map(({us:M,...E})=>{let[O,A]=[r[E.net.source],r[E.reader]],P=O.box.row,H=W=>W.inner&&W.box.item===void 0?ht:0,ke=M.flatMap((W,Me)=>{let[lt,bo]=[T[P+Me],T[P+Me]+u[P+Me]];return Me===M.length-1?[...C(W,lt),...C(W,lt+H(A))]:[...C(W,Me?lt:V(E.net.source)-H(O)),...C(W,bo)]});return{...E,points:ke}}),st=f.flatMap(({u:M,...E})=>{let[O,A]=C(M,V(E.net.source)),{inner:P,box:H}=r[E.net.source];return P&&H.item===void 0?[]:[{...E,x:O,y:A}]}),[at,_e]=t?[Math.max(k,x),y-v]:[y-v,k];return{w:at,h:_e,boxes:r,wires:ae,labels:st}}var pe=({label:n,was:e,stubs:t})=>So*Math.max(n.length+(e===void 0?0:2),e?.length??0,t?4:0);function Eo(n,e,t,o,r,i){let s=new Map(n.nets.map(d=>[d,{left:!1,right:!1}]));for(let{net:d,us:c}of r)Math.abs(c[1]-c[0])>16&&Object.assign(s.get(d)??{},{[c[1]>c[0]?"right":"left"]:!0});let l=n.nets.map((d,c)=>({net:d,u:i[c],row:t[d.source].row,left:!1,room:0})),a=(d,c)=>{let p=e[d.net.source],m=[...t.filter((f,g)=>f.row===d.row&&e[g].h>p.h+4),...o[d.row].filter(({half:f})=>!f)].map(({u:f,half:g})=>(f-d.u)*c-g);for(let f of l){let g=f.row===d.row?(f.u-d.u)*c:0,b=f.left===c>0&&f.room>0;m.push(b&&g>0?Math.max(g/2,g-pe(f.net)-9):g)}return Math.min(Mo,...m.filter(f=>f>0).map(f=>f-9))};for(let d of l){let[c,p,u]=[a(d,-1),a(d,1),pe(d.net)],{left:m,right:f}=s.get(d.net)??{},g=(b,x)=>Math.min(b,u)*(x?.6:1);d.left=g(c,m)>g(p,f),d.room=u&&1}return l.map(d=>({...d,room:a(d,d.left?-1:1)}))}var D=(n,e=3)=>n==="diff"||(e&(n==="before"?1:2))>0,de=n=>n>=0?{node:n}:{value:Math.floor((-1-n)/2)%1073741824},Ft=n=>-1-2*n,jt=n=>n.slice(0,n.lastIndexOf("/"));function pt(n,e){let[t,o]=[0,n.length];for(;t<o;){let r=t+o>>1;n[r]<e?t=r+1:o=r}return t}function ut(n,e){if(!n.items)return n.item===e||!!n.hosted?.includes(e);let t=pt(n.items,e);return t%2===1||n.items[t]===e}function Vt(n,e){let t=n.item===void 0?[]:[n.item,...n.hosted??[]],o=n.items??t.flatMap(i=>[i,i]),r=[];for(let i=0;i<o.length;i+=2)r.push([pt(e,o[i]),pt(e,o[i+1]+1)]);return r}var Ao=3e3,De=class extends Map{constructor(t,o){super();this.app=t;this.graphs=o}app;graphs;add(t){for(let[o,r]of Object.entries(t))this.has(o)||this.set(o,r)}async fetchSome(t,o){this.add(await this.app.ask("scenes",{...this.graphs,keys:t.slice(0,Ao),seconds:o}))}async fetch(t){let o=[...t];for(;;){if(o=o.filter(r=>!this.has(r)),!o.length)return;await this.fetchSome(o,1)}}inside(t){return this.get(t)?.boxes.flatMap(o=>o.group??[])??[]}async pathTo(t){let o=[];for(let r="";;o.push(r)){await this.fetch([r]);let i=this.get(r)?.boxes.find(s=>ut(s,t));if(!i)return null;if(i.group===void 0||i.item===t||i.hosted?.includes(t))return o;r=i.group}}};var Fe=class{constructor(e,t,o="sum"){this.items=e;this.amounts=t;this.combine=o}items;amounts;combine;known=new WeakMap;of(e){let t=this.known.get(e);if(t===void 0){t=null;for(let[o,r]of Vt(e,this.items))for(let i=o;i<r;i++){let s=this.amounts?.[i]??1;t=t===null?s:this.combine==="sum"?t+s:Math.max(t,s)}this.known.set(e,t)}return t}},je=class extends Fe{constructor(t){super(Float64Array.from(new Set([...t.nodes??[],...(t.values??[]).map(Ft)])).sort());this.lit=t;this.values=new Set(t.values)}lit;values},ue=["#fdf2c5","#fbd786","#f6ad55","#e87f3f","#c9533f","#9a3350","#63215a"],Ve=class extends Fe{constructor(t){super(t.nodes,t.amounts,t.combine);this.overlay=t;let{amounts:o,combine:r}=t,i=o.reduce((d,c)=>Math.max(d,c),o[0]??0);this.total=r==="sum"?o.reduce((d,c)=>d+c,0):i;let s=o.filter(d=>d>0),l=o.reduce((d,c)=>Math.min(d,c),i),a=s.reduce((d,c)=>Math.min(d,c),i);this.high=r==="sum"&&s.length?s.reduce((d,c)=>d+c):i,this.logarithmic=l>=0&&this.high>100*a,this.low=this.logarithmic?Math.max(a,this.high/1e5):l}overlay;total;low;high;logarithmic;level(t){let o=i=>this.logarithmic?Math.log(Math.max(i,this.low)):i,r=(o(t)-o(this.low))/(o(this.high)-o(this.low)||1);return Math.max(0,Math.min(ue.length-1,Math.floor(r*ue.length)))}};var U=`600 ${$.title}px ${Te}`,I=`${$.small}px ${Te}`,Ee=`600 ${$.small}px ${Te}`,Po=2e4,Gt=new Map,mt=null;function F(n,e){let t=Gt.get(e)??new Map,o=t.get(n);return o===void 0&&(mt??=document.createElement("canvas").getContext("2d"),t.size>Po&&t.clear(),mt.font=e,o=mt.measureText(n).width,Gt.set(e,t.set(n,o))),o}function Z(n,e,t){let o=F(n,e);if(!n||o<=t)return n;let r=Math.floor(n.length*t/o)-1;return r<4?"":`${n.slice(0,r)}\u2026`}function Kt(n,e,t){let o=n;for(let r of[8,5,3]){if(F(o,e)<=t)break;o=n.replace(/[A-Za-z_][\w.]*/g,i=>i.length>r+1&&i!=="scalar"?`${i.slice(0,r)}\u2026`:i)}return Z(o,e,t)}var Pe=.3,$e=.45,$o=.16,Lo={added:"+",removed:"\u2212",changed:"~"},Co=.28,ft=n=>n.kind==="group"?$.groupHeader:n.kind==="op"?$.header:$.pill,gt=(n,e)=>n.rows?.filter(t=>D(e,t.sides))??[],Ge=class{constructor(e,t,o){this.ctx=e;this.look=t;this.zoom=o;e.textBaseline="middle"}ctx;look;zoom;font="";text(e,t,o,r,i,s=!1){let{ctx:l}=this;r!==this.font&&(l.font=this.font=r),l.fillStyle=i,l.fillText(e,t,o);let a=F(e,r);return s&&l.fillRect(t,o-.5,a,1),a}shape({x:e,y:t,w:o,h:r},i,s,l,a=1){let{ctx:d}=this;d.beginPath(),d.roundRect(e,t,o,r,i),s&&(d.fillStyle=s,d.fill()),l&&(d.strokeStyle=l,d.lineWidth=a,d.stroke())}isFaded(e){let{light:t,dimShapes:o}=this.look;return t?.lit.dim?!e.values&&!t.of(e):o&&e.category==="shape"}header(e){let{colours:t,heat:o}=this.look;if(e.kind==="terminal")return[t.ink,t.paper];if(o){let i=o.of(e);if(i===null)return[t.card,t.muted];let s=o.level(i);return[ue[s],s>3?"#ffffff":"#1c2430"]}if(!e.category)return[t.group,t.ink];let r=X(e.category);return ct(e.category)?[r,"#ffffff"]:[he(r,t.card,.22),t.ink]}flat(e){let{colours:t,mode:o,light:r,heat:i}=this.look;return r?.of(e)?t.lit:e.problems?t.problem:o==="diff"&&e.mark?t[e.mark]:i?.of(e)!=null?this.header(e)[0]:e.category&&!i?X(e.category):t.border}closed(e){let{ctx:t,look:o,zoom:r}=this,{box:i,x:s,y:l,w:a,h:d}=e,{colours:c}=o,p=o.mode==="diff"&&(i.mark==="removed"||i.sides===1);if(t.globalAlpha=this.isFaded(i)?Co:p?.55:1,r<Pe)t.fillStyle=i.values?c.border:this.flat(i),t.fillRect(s,l,a,d);else if(i.values){this.shape(e,d/2,c.paper,c.border);let u=Z(i.title,I,a-8);r>=$e&&this.text(u,s+(a-F(u,I))/2,l+d/2+.5,I,c.muted)}else this.card(e,p);t.globalAlpha=1,(r>=$o||i===o.selected)&&this.decorate(e)}card(e,t){let{look:o}=this,{box:r,x:i,y:s,w:l}=e,{colours:a}=o,[d,c]=this.header(r),p=ft(r),u=r.kind==="terminal"?p/2:r.kind==="group"?8:5,m=r.kind==="terminal"||ct(r.category),f=r.category?he(X(r.category),a.card,.7):a.border,g=o.heat?a.border:m?d:f;for(let T of r.stacked?[6,3]:[])this.shape({...e,x:i+T,y:s+T},u,a.group,g);r.rows?(this.shape(e,u,a.card,g),this.shape({x:i+.5,y:s+.5,w:l-1,h:p-.5},[u-.5,u-.5,0,0],d)):this.shape(e,u,d,g);let[b,x]=[i+$.inset,l-2*$.inset],v=he(c,d,.7),y=this.zoom>=$e,k=o.mode==="before"&&r.was||r.title;if(r.kind==="group"){let T=S(r.count??0),C=F(T,I);this.chevron(b+3,s+13,!1,v),this.text(Z(k,U,x-14-C),b+12,s+13.5,U,c,t),y&&(this.text(T,b+x-C,s+13.5,I,v),this.text(Z(r.sub??"",I,x),b,s+29,I,v))}else{let T=Z(k,U,x+8),C=x-F(T,U),V=Z(r.sub??"",I,C-4);this.text(T,b+(V||r.rows?0:C/2),s+p/2+.5,U,c,t),V&&y&&this.text(V,b+x-F(V,I),s+p/2+1,I,v)}if(y)for(let[T,C]of gt(r,o.mode).entries())this.row(r,C,b,s+p+2+(T+.5)*$.row,x)}row(e,t,o,r,i){let{colours:s,mode:l,variables:a,hotValues:d,light:c}=this.look,p=l==="diff"?t.sides:void 0,u=p===1?s.removed:p===2?s.added:void 0;if(t.value!==void 0&&(d.includes(t.value)||c?.values.has(t.value))){let y=d.includes(t.value)?s.accent:s.lit;this.shape({x:o-5,y:r-7,w:i+10,h:14},3,he(y,s.card,.22))}if(t.kind==="stub"){let y=Z(`\u21B3 ${t.text}`,I,i+4);this.text(y,o,r,I,u??s.accent,p===1);return}let m=(p===2?"+":"")+t.name,f=this.text(m,o,r,I,u??s.muted,p===1),g=t.kind==="variable",b=g?Ee:I,x=Z(g?a[e.variable?.[0]??""]??"":t.text,b,i-f-4),v=u??(g?he(X("state"),s.ink,.7):s.ink);this.text(x,o+i-F(x,b),r,b,v,p===1)}chevron(e,t,o,r){let{ctx:i}=this;i.beginPath(),o?i.moveTo(e-3.5,t-1.5):i.moveTo(e-2,t-3.5),i.lineTo(o?e:e+1.5,o?t+2:t),i.lineTo(o?e+3.5:e-2,o?t-1.5:t+3.5),i.strokeStyle=r,i.lineWidth=1.5,i.stroke()}decorate(e){let{ctx:t,look:o,zoom:r}=this,{box:i,x:s,y:l,w:a,h:d,inner:c}=e,{colours:p}=o,u=(x,v,y)=>{let k=(i.kind==="terminal"||i.values?12:i.kind==="group"?8:5)+x;this.shape({x:s-x,y:l-x,w:a+2*x,h:d+2*x},k,void 0,v,y)},m=[];if(o.mode==="diff"&&i.mark&&(t.setLineDash(i.mark==="removed"&&!c?[4,3]:[]),u(1.5,p[i.mark],1.6),t.setLineDash([]),m.push([Lo[i.mark],p[i.mark]])),o.mode==="diff"&&i.changes&&!c){let x=["added","removed","changed","refined"];for(let[v,y]of i.changes.entries())y&&m.push([`${"+\u2212~\u25C6"[v]}${S(y)}`,p[x[v]]])}i.problems&&o.mode!=="before"&&(!c||i.item!==void 0)&&(c||u(1.5,p.problem,1.6),m.push([i.kind==="group"?`! ${S(i.problems)}`:"!",p.problem]));let f=c?null:o.light?.of(i);f&&(u(3,p.lit,3),i.kind==="group"&&m.push([S(f),p.lit,"#1c2430"]));let g=c?null:o.heat?.of(i);g!=null&&m.push([z(g,o.heat?.overlay.unit),p.ink]),i===o.selected?u(3,p.accent,Math.max(2,1.5/r)):i===o.hovered&&u(c?0:1,p.accent,1.2);let b=s+a+5;for(let[x,v,y]of r>=Pe?m.reverse():[]){let k=Math.max(14,F(x,Ee)+8);b-=k,this.shape({x:b,y:l-9,w:k,h:14},7,v,p.paper),this.text(x,b+(k-F(x,Ee))/2,l-1.5,Ee,y??p.paper),b-=2}}};var Ro=14,Wt=.07,G=(n,e)=>n.x<e.x+e.w&&e.x<n.x+n.w&&n.y<e.y+e.h&&e.y<n.y+n.h,me=class extends Ge{constructor(t,o,r,i){super(t,o,r.zoom);this.camera=r;this.density=i}camera;density;paint(t,o){let{ctx:r}=this;r.resetTransform(),r.fillStyle=this.look.colours.paper,r.fillRect(0,0,r.canvas.width,r.canvas.height),this.scene(t,0,0,0),this.zoom>=Wt&&this.variableLinks(o)}thumbnail(t,o,r,i=0,s=0){let{ctx:l,look:a}=this;for(let{box:d,inner:c,...p}of t.boxes){if(d.values||!D(a.mode,d.sides))continue;let[u,m,f,g]=[i+p.x*o,s+p.y*r,p.w*o,p.h*r],b=c&&Math.min(f,g)>6;l.fillStyle=b?`${a.colours.border}30`:this.flat(d),l.fillRect(u,m,Math.max(f,1),Math.max(g*(c&&!b?.8:1),.7)),b&&this.thumbnail(c,o,r,u,m)}}moveTo(t,o){let{ctx:r,camera:i,density:s,zoom:l}=this,[a,d,c]=[i.x+t*l,i.y+o*l,l*s];r.setTransform(c,0,0,c,a*s,d*s);let p=16+4/l,[u,m]=[r.canvas.width/c+2*p,r.canvas.height/c+2*p];return{x:-a/l-p,y:-d/l-p,w:u,h:m}}scene(t,o,r,i){let{ctx:s,look:l,zoom:a}=this,d=this.moveTo(o,r),c=t.boxes.filter(m=>G(m,d)&&D(l.mode,m.box.sides)),p=m=>m.inner&&Math.min(m.w,m.h)*a>=Ro,u=c.filter(p);for(let m of u)this.frame(m,d,this.ground(i+1));if(a>=Wt&&this.wires(t,d),a>=$e)for(let m of t.labels)this.label(m,t,d,this.ground(i));for(let m of c)m.inner?p(m)||(s.fillStyle=this.flat(m.box),s.fillRect(m.x,m.y,Math.max(m.w,2/a),Math.max(m.h,1/a))):this.closed(m);for(let m of u)this.scene(m.inner,o+m.x,r+m.y,i+1);u.length&&this.moveTo(o,r);for(let m of u)this.frameTitle(m,d)}ground(t){return t%2?this.look.colours.frame:this.look.colours.paper}frame(t,o,r){let{zoom:i}=this,{colours:s}=this.look,[l,a]=[Math.max(t.x,o.x),Math.max(t.y,o.y)],d=Math.min(t.x+t.w,o.x+o.w)-l,c=Math.min(t.y+t.h,o.y+o.h)-a,p=t.box.category?X(t.box.category):s.border;this.shape({x:l,y:a,w:d,h:c},8,r,p,Math.max(1,.6/i))}frameTitle(t,o){let{ctx:r,zoom:i}=this,{box:s,x:l,y:a,w:d,h:c}=t,{colours:p}=this.look;if(i>=$e)this.chevron(l+14,a+$.frameHeader/2,!0,p.muted),this.text(Z(s.title,U,d-30),l+24,a+$.frameHeader/2+.5,U,p.ink);else if(c*i>90&&d*i>44&&a>o.y){let u=.85/i,m=Z(s.title,U,d/u-8),f=r.getTransform();r.translate(l,a),r.scale(u,u),this.shape({x:0,y:-7,w:F(m,U)+8,h:15},3,p.group),this.text(m,4,1,U,p.ink),r.setTransform(f)}c*i<2e4&&this.decorate(t)}wires(t,o){let{ctx:r,look:i,zoom:s}=this,l=new Map;for(let a of t.wires){if(!D(i.mode,a.sides))continue;let d=this.wireStyle(a,t),c=l.get(d);c?c.push(a):l.set(d,[a])}for(let[a,d]of[...l].sort()){let[c,p,u]=a.split(" ");r.strokeStyle=r.fillStyle=p,r.globalAlpha=c==="0"?.25:1,r.lineWidth=c==="3"?Math.max(2.2,1.5/s):Math.max(1,.5/s),r.setLineDash(u&&s>=Pe?[Number(u),3]:[]),r.beginPath();let m;for(let f of d){let g=m?.net===f.net?m.points:[],b=f.points.findIndex((x,v)=>x!==g[v]);this.trace(f.points,Math.max(2,b-b%2),o),f.points.length>=g.length&&(m=f)}if(r.stroke(),!(s<Pe))for(let{points:f,reader:g}of d){let[b,x]=f.slice(-2);!t.boxes[g].inner&&G({x:b,y:x,w:1,h:1},o)&&this.arrow(b,x,i.sideways)}}r.globalAlpha=1,r.setLineDash([])}wireStyle({net:t,reader:o,sides:r},i){let{colours:s,mode:l,selected:a,hotValues:d,light:c}=this.look,[p,u]=[i.boxes[t.source].box,i.boxes[o].box],m=l==="diff"?r:0,f=m===1?"4":t.values[0]===-1?"1.5":"";return a&&!a.group&&(p===a||u===a)||d.some(b=>t.values.includes(b))?`3 ${s.accent} ${f}`:c?.values.size&&t.values.some(b=>c.values.has(b))?`3 ${s.lit} ${f}`:this.isFaded(p)||this.isFaded(u)?`0 ${s.edge} ${f}`:m===1||m===2?`2 ${m===2?s.added:s.removed} ${f}`:l==="diff"&&t.was!==void 0?`2 ${s.refined} `:`1 ${s.edge} ${f}`}trace(t,o,r){let{ctx:i}=this,[s,l]=[r.x+r.w,r.y+r.h];for(let a=o;a<t.length;a+=2){let[d,c,p,u]=[t[a-2],t[a-1],t[a],t[a+1]];if(!(Math.max(d,p)<r.x||Math.min(d,p)>s)&&!(Math.max(c,u)<r.y||Math.min(c,u)>l||d===p&&c===u)){if(d===p||c===u){i.moveTo(Math.min(Math.max(d,r.x),s),Math.min(Math.max(c,r.y),l)),i.lineTo(Math.min(Math.max(p,r.x),s),Math.min(Math.max(u,r.y),l));continue}i.moveTo(d,c),this.look.sideways?i.bezierCurveTo(p-(p-d)*.3,c,d+(p-d)*.3,u,p-5,u):i.bezierCurveTo(d,u-(u-c)*.3,p,c+(u-c)*.2,p,u-5),i.lineTo(p,u)}}}arrow(t,o,r,i=1){let{ctx:s}=this,l=5.5*i;s.beginPath(),s.moveTo(t,o),s.lineTo(t-(r?l:3),o-(r?3:l)),s.lineTo(t-(r?l:-3),o-(r?-3:l)),s.fill()}label({net:t,x:o,y:r,room:i,left:s},l,a,d){let{ctx:c,look:p}=this,{colours:u,mode:m,sideways:f}=p,g=l.boxes[t.source].box;if(!(t.stubs?D(m,g.sides):t.sides.some(y=>D(m,y)))||!G({x:o-i,y:r-24,w:2*i,h:48},a))return;c.globalAlpha=this.isFaded(g)?.3:1,t.stubs&&!t.readers.length&&(c.fillStyle=u.accent,c.fillRect(o-(f?0:.5),r-(f?.5:0),f?12:1,f?1:12),this.arrow(o+(f?16:0),r+(f?0:16),f));let x=[];m==="diff"&&t.was!==void 0?(t.was&&x.push([t.was,u.muted,!0]),x.push([`\u25C6 ${t.label||"?"}`,u.refined])):x.push([m==="before"?t.was??t.label:t.label,u.muted]),t.stubs&&x.length===1&&x.push([`\u21B3 ${S(t.stubs)}`,u.accent]);let v=f?r-7:r+(g.stacked?13:9);for(let[y,k,T]of x){let C=Kt(y,I,i);if(!C)continue;c.fillStyle=d;let V=F(C,I),ae=s?o-5-V:o+5;c.fillRect(ae-1,v-5,V+2,10),this.text(C,ae,v,I,k,T),v+=f?15:12}c.globalAlpha=1}variableLinks(t){let{ctx:o,look:r}=this,i=new Map(t.flatMap(s=>s.box.variable?.[1]?[]:[[s.box.variable?.[0],s]]));for(let s of t){let l=s.box.variable?.[1]&&i.get(s.box.variable[0]);if(!l||!D(r.mode,s.box.sides))continue;let a=this.moveTo(l.x,l.y),[d,c]=[s.x-l.x,s.y-l.y],p={x:Math.min(0,d)-80,y:Math.min(0,c),w:Math.abs(d)+400,h:Math.abs(c)+60};if(!G(p,a))continue;let u=d+s.w/2>=l.w/2?1:-1,[m,f]=u>0?[d+s.w,l.w]:[d,0],g=(u>0?Math.max(m,f):Math.min(m,f))+u*56;o.strokeStyle=o.fillStyle=X("state"),o.lineWidth=Math.max(1.3,.6/this.zoom),o.setLineDash([5,4]),o.beginPath(),o.moveTo(m,c+$.header/2),o.bezierCurveTo(g,c+$.header/2,g,$.header/2,f+u*4,$.header/2),o.stroke(),o.setLineDash([]),this.arrow(f,$.header/2,!0,-u)}}};var Io={x:0,y:0},qt=(n,e)=>({...n,x:n.x+e.x,y:n.y+e.y}),N=({x:n,y:e,w:t,h:o})=>[n+t/2,e+o/2];function re(n,e){let t=n.boxes.filter(e);for(let o of t)for(let r of o.inner?.boxes??[])e(qt(r,o))&&t.push(qt(r,o));return t}function Ke(n,e){let t=re(n,({box:o})=>ut(o,e));return t.find(({box:o,inner:r})=>!r||o.item===e)??t.at(-1)}function fe(n,e){return re(n,({box:t})=>!!t.group&&`${e}/`.startsWith(`${t.group}/`)).at(-1)}function bt(n,e){return e.group?fe(n,e.group):e.item===void 0?void 0:Ke(n,e.item)}function ge(n,e,[t,o]=N(e)){let r=i=>Math.hypot(N(i)[0]-t,N(i)[1]-o);return re(n,i=>G(i,e)).filter(({box:i,inner:s})=>!s&&!i.values).sort((i,s)=>r(i)-r(s))}function We(n,e,t,o,r){let i=re(n,b=>G(b,{x:e,y:t,w:0,h:0})&&D(r,b.box.sides)),s=i.filter(({inner:b})=>b),l=i.find(({inner:b})=>!b);if(l){let b=Math.floor((t-l.y-ft(l.box)-2)/$.row);return{around:s,box:l,row:gt(l.box,r)[b]}}let a=s.at(-1);if(a&&t-a.y<Math.max($.frameHeader,3*o))return{around:s,box:a};let d=a??Io,{wires:c,labels:p}=a?.inner??n,[u,m]=[e-d.x,t-d.y],f=c.find(b=>D(r,b.sides)&&No(b,u,m,o)),g=p.find(b=>{let x=Math.min(b.room,pe(b.net));return G({x:b.x-(b.left?x:0),y:b.y,w:x,h:24},{x:u,y:m,w:0,h:0})});return{around:s,net:(f??g)?.net}}function No({points:n},e,t,o){for(let r=2;r<n.length;r+=2){let[i,s]=[n[r-2],n[r-1]],[l,a]=[n[r]-i,n[r+1]-s],d=Math.max(0,Math.min(1,((e-i)*l+(t-s)*a)/(l*l+a*a||1)));if(Math.hypot(i+d*l-e,s+d*a-t)<=o+(l&&a?4:0))return!0}return!1}var qe=20,_o=220,Ho=450,zo=4,Ut=()=>matchMedia("(prefers-reduced-motion: reduce)").matches,Ue=class{constructor(e){this.changed=e}changed;canvas=h("canvas.graph",{role:"img","aria-label":"Graph"});halo=h("canvas.halo",{width:0,height:0});x=0;y=0;zoom=1;width=0;height=0;moved=!1;extent={w:1,h:1};flights=0;pulsing;get area(){let{x:e,y:t,zoom:o}=this;return{x:-e/o,y:-t/o,w:this.width/o,h:this.height/o}}toGraph(e,t){return[(e-this.x)/this.zoom,(t-this.y)/this.zoom]}fitting({w:e,h:t}){return Math.min((this.width-2*qe)/e,(this.height-2*qe)/t)}framing(e,t,o,r=!1){let i=Math.max(t,Math.min(o,this.fitting(e))),s=(l,a,d,c)=>(c&&a*i>d-2*qe?1.5*qe:(d-a*i)/2)-l*i;return{x:s(e.x,e.w,this.width,r),y:s(e.y,e.h,this.height,!r),zoom:i}}set({x:e,y:t,zoom:o}){this.flights++,this.pulsing?.finish(),Object.assign(this,{x:e,y:t,zoom:o,moved:!0}),this.changed()}pan(e,t){this.set({x:this.x+e,y:this.y+t,zoom:this.zoom})}zoomBy(e,t=this.width/2,o=this.height/2){let r=Math.min(this.zoom,.2,this.fitting(this.extent)/2),i=Math.max(r,Math.min(zo,this.zoom*e)),[s,l]=this.toGraph(t,o);this.set({x:t-s*i,y:o-l*i,zoom:i})}async fly(e){let[t,o]=[{x:this.x,y:this.y,zoom:this.zoom},performance.now()];for(let r=0;r<1;){r=Ut()?1:Math.min(1,(performance.now()-o+16)/_o);let i=(l,a)=>a+(l-a)*(1-r)**3;this.set({x:i(t.x,e.x),y:i(t.y,e.y),zoom:i(t.zoom,e.zoom)});let s=this.flights;if(await new Promise(requestAnimationFrame),s!==this.flights)return}}pulse(e,t){let{halo:o,width:r,height:i,zoom:s}=this;if(Ut()||!e.length)return;Object.assign(o,{width:r,height:i});let l=o.getContext("2d");for(let{x:a,y:d,w:c,h:p}of e)l.roundRect(this.x+a*s-4,this.y+d*s-4,c*s+8,p*s+8,10);Object.assign(l,{strokeStyle:t,lineWidth:5}).stroke(),this.pulsing=o.animate({opacity:[.4,0]},{duration:Ho,easing:"ease-in"}),this.pulsing.onfinish=()=>{o.width=0}}};var xt=.78,Bo=.62,Do=8,Fo=12,jo=6e4,Vo=600,Go=1500,Ze=class{constructor(e){this.app=e;this.scenes=this.wantedScenes(),this.queue=new Promise(t=>{let o=new ResizeObserver(([{contentRect:r}])=>{!r.width||!r.height||(this.resize(r.width,r.height),t(void 0))});o.observe(this.viewport.canvas),e.on("close",()=>o.disconnect())}),e.on("close",()=>clearTimeout(this.fetchAheadDue)),e.on("frame",()=>this.showFrame()),e.on("look",()=>this.repaint()),e.on("reveal",t=>this.reveal(t)),e.on("select",()=>{this.cursor=null,this.repaint()}),this.showFrame()}app;viewport=new Ue(()=>this.repaint());afterPaint=[];root=null;sideways=!1;dimShapes=!1;heat=null;variables={};hovered={};cursor=null;variableEnds=[];scenes;frames=new Map;open=new Set;allOpen=!1;placed=new Map;light=null;shownStep=0;queue;repaintDue=0;fetchAheadDue=0;change(e){clearTimeout(this.fetchAheadDue),this.queue=this.app.busy(this.queue.then(e));let t=this.queue;return t.then(()=>{this.queue===t&&(this.fetchAheadDue=setTimeout(()=>this.fetchAhead(t),Vo))}),t}wantedScenes(){let{before:e,after:t}=this.app,o=`${e} ${t}`,r=this.frames.get(o)??new De(this.app,{before:e,after:t});return this.frames.delete(o),this.frames.set(o,r),this.frames.size>Do&&this.frames.delete([...this.frames.keys()][0]),r}showFrame(){this.change(async()=>{let[e,t,{region:o}]=[this.wantedScenes(),this.app.history.index,this.app],r=!this.root||o&&e!==this.scenes;if(r){let a=await this.app.ask("opening",e.graphs);e.add(a);for(let d of Object.keys(a))this.open.add(d);this.viewport.moved=!1}await e.fetch(["",...this.open]),this.allOpen&&await this.openEverything(e);let i=r?[]:this.anchors(),s=i[0]?.box;s?.item!==void 0&&!s.group&&await this.openAround(e,s.item),e!==this.scenes&&this.placed.clear(),[this.scenes,this.shownStep]=[e,t],this.rearrange(this.viewport.moved||this.selectedBox()?i:[]);let l=ge(this.root,this.viewport.area).filter(({box:a})=>a.mark||a.changes);this.app.mode==="diff"&&this.viewport.pulse(l,Be(this.app).accent)})}anchors(){if(!this.root)return[];let{area:e}=this.viewport,t=this.selectedBox(),o=ge(this.root,e).slice(0,40),r=o.filter(({box:i})=>i.mark!=="removed");return[...t&&G(t,e)?[t]:[],...r,...o]}rearrange(e){let{viewport:t}=this,o=this.place("");this.root=t.extent=o,this.variableEnds=re(o,({box:s,inner:l})=>!!(l||s.variable)).filter(({inner:s})=>!s);let r=e.find(s=>bt(o,s.box)),i=r&&bt(o,r.box);if(r&&i){let[s,l]=this.sideways?[r.x-i.x,N(r)[1]-N(i)[1]]:[N(r)[0]-N(i)[0],r.y-i.y];t.pan(s*t.zoom,l*t.zoom)}else this.toStart();this.paint()}place(e,t){let o=this.placed.get(e);if(!o){let r=this.scenes.get(e),i=r.boxes.map(s=>s.group&&this.open.has(s.group)&&this.scenes.get(s.group)?this.place(s.group,s):void 0);o=Dt(r,i,this.sideways,t),this.placed.set(e,o)}return o}setOpen(e,t){if(this.open.has(e)!==t){t?this.open.add(e):this.open.delete(e);for(let o=e;o;)o=jt(o),this.placed.delete(o)}}async openAround(e,t){for(let o of await e.pathTo(t)??[])this.setOpen(o,!0)}async openEverything(e){for(let t=[""];t.length&&this.open.size<jo;){await e.fetch(t);for(let o of t)this.setOpen(o,!0);t=t.flatMap(o=>e.inside(o))}}async fetchAhead(e){let{scenes:t}=this;for(;this.app.live&&this.queue===e&&this.app.root.isConnected;){let r=(t.size<Go?[...t.keys()]:[]).flatMap(i=>t.inside(i)).filter(i=>!t.has(i));if(!r.length||this.app.root.ariaBusy==="true"||await t.fetchSome(r,.03).catch(()=>!0))return}}toggle(e){this.change(async()=>{let t=!this.open.has(e);t?await this.scenes.fetch([e,...[...this.open].filter(i=>i.startsWith(`${e}/`))]):this.allOpen=!1;let o=this.root&&fe(this.root,e);this.setOpen(e,t),this.rearrange(o?[o]:[]);let r=fe(this.root,e);r&&await this.bringIntoView(r)})}expandAll(){this.change(async()=>{this.allOpen=!0,await this.openEverything(this.scenes),this.rearrange(this.viewport.moved?this.anchors():[])})}collapseAll(){this.change(()=>{[this.open,this.allOpen]=[new Set,!1],this.placed.clear(),this.rearrange([])})}turn(){this.change(()=>{let e=this.selectedBox()?this.anchors():[];this.sideways=!this.sideways,this.placed.clear(),this.rearrange(e)})}fit(e=""){this.change(async()=>{let t=this.root&&(e?fe(this.root,e):{x:0,y:0,...this.viewport.extent});t&&await this.viewport.fly(this.viewport.framing(t,0,1.2))})}toStart(){let{viewport:e,root:t,sideways:o}=this;if(!t)return;let r=e.fitting(o?{w:1,h:t.h}:{w:t.w,h:1}),i=r>Bo?Math.min(xt,r):xt,s=e.framing({x:0,y:0,w:t.w,h:t.h},i,1.15,o);e.set(s);let{area:l}=e;if(o?t.h>l.h:t.w>l.w){let a=o?{...l,y:0,h:t.h}:{...l,x:0,w:t.w},d=ge(t,a).map(f=>N(f)[o?1:0]),[c,p]=o?[l.h,t.h]:[l.w,t.w],u=d.sort((f,g)=>f-g)[d.length>>1]??p/2,m=(p/2-Math.max(c/2,Math.min(p-c/2,u)))*s.zoom;e.pan(o?0:m,o?m:0)}e.moved=!1}async bringIntoView(e){let{viewport:t}=this,{area:o,zoom:r}=t,i=36/r,s=(d,c,p,u,m)=>{let[f,g]=[p+i-d,p+u-i-d-c];return c>u-2*i?m?f:0:f>0?f:Math.min(g,0)},l=s(e.x,e.w,o.x,o.w,this.sideways)*r,a=s(e.y,e.h,o.y,o.h,!this.sideways)*r;(l||a)&&await t.fly({x:t.x+l,y:t.y+a,zoom:r})}reveal(e){this.change(async()=>{let o=(await Promise.all(e.slice(0,Fo).map(u=>this.itemOf(u)))).filter(u=>u!==void 0);for(let u of o)await this.openAround(this.scenes,u);this.placed.has("")||this.rearrange(this.anchors());let r=o.flatMap(u=>Ke(this.root,u)??[]);if(!r.length)return;let{viewport:i}=this,[s,l]=[Math.min(...r.map(u=>u.x)),Math.min(...r.map(u=>u.y))],a=Math.max(...r.map(u=>u.x+u.w))-s,d=Math.max(...r.map(u=>u.y+u.h))-l,c=i.fitting({w:a,h:d})>.4?{x:s,y:l,w:a,h:d}:r[0],p=i.zoom<xt?1:i.zoom;p===i.zoom&&G(c,i.area)&&i.fitting(c)>p?await this.bringIntoView(c):await i.fly(i.framing(c,.4,p,this.sideways))})}async itemOf(e){if("node"in e)return e.node;for(let t of[this.app.after,this.app.before]){let o=await this.app.ask("value_details",{graph:t,...e});if(o)return o.item??void 0}}selectedBox(){let{root:e,cursor:t}=this,{selection:o}=this.app;return e?t?fe(e,t):o&&"node"in o?Ke(e,o.node):e.boxes.filter(({box:i})=>i.kind==="terminal").find(({box:i})=>JSON.stringify(de(i.item??0))===JSON.stringify(o)):void 0}resize(e,t){let{viewport:o}=this,[r,i]=[(e-o.width)/2,o.moved];Object.assign(o,{width:e,height:t}),!i&&!this.app.selection?this.toStart():o.pan(r,0),this.paint()}repaint(){this.repaintDue||=requestAnimationFrame(()=>this.paint())}get look(){let{app:e,hovered:t}=this;e.lit!==(this.light?.lit??null)&&(this.light=e.lit&&new je(e.lit));let o=e.selection&&"value"in e.selection?[e.selection.value]:[];return{colours:Be(e),mode:e.mode,sideways:this.sideways,dimShapes:this.dimShapes,light:this.light,heat:this.heat,variables:this.variables,selected:this.selectedBox()?.box??null,hovered:t.box??null,hotValues:[...o,...t.values?.slice(0,20)??[]].filter(r=>r>=0)}}paint(){cancelAnimationFrame(this.repaintDue),this.repaintDue=0;let{root:e,viewport:t}=this;if(!e)return;let{canvas:o}=t,[r,i]=[t.width,t.height].map(l=>Math.round(l*devicePixelRatio));(o.width!==r||o.height!==i)&&Object.assign(o,{width:r,height:i});let s=o.getContext("2d");new me(s,this.look,t,devicePixelRatio).paint(e,this.variableEnds),this.app.root.dataset.painted!==String(this.shownStep)&&(this.app.root.dataset.painted=String(this.shownStep));for(let l of this.afterPaint)l()}};function J(n,e,t,o,r){n.action({label:e,keys:t,run:r});let i=q(e,o,r);return t.length&&(i.title=`${e} (${t[0]})`),i}function Zt(n){let e=()=>n.history.steps.length-1,t=()=>n.live?n.command("run"):n.goto(e()),o=[J(n,"First step",["Home"],"M4 3v10M12 3.5v9L6 8z",()=>n.goto(0)),J(n,"Previous pass",["p",","],"M11 3.5v9L4.5 8z",()=>n.goto(n.history.index-1))],r=[J(n,"Next pass",["n","."],"M5 3.5v9L11.5 8z",()=>n.next()),J(n,"Run to the end",["End"],"M12 3v10M4 3.5v9L10 8z",t)],i=h("div.title"),s=()=>{let{index:l,steps:a,upcoming:d,format:c}=n.history;for(let m of o)m.ariaDisabled=String(!l);for(let m of r)m.ariaDisabled=String(l===e()&&!(n.live&&d.length));let{name:p,summary:u}=a[l];w(i,h("b",{},n.history.title),h("span",{},`${l?p:c} \xB7 ${u}`))};return n.on("history",s),s(),h("div.stepping",{},o,r,i)}function Jt(n,e){let{viewport:t}=e;n.action({label:"Zoom in",keys:["+","="],run:()=>t.zoomBy(1.25)}),n.action({label:"Zoom out",keys:["-"],run:()=>t.zoomBy(.8)}),n.action({label:"Back to the start of the graph",keys:["0"],run:()=>e.toStart()});let o=()=>document.fullscreenElement?document.exitFullscreen():n.root.requestFullscreen();return[J(n,"Expand all",["e"],"M2.5 2.5h11v11h-11zM5.5 8h5M8 5.5v5",()=>e.expandAll()),J(n,"Collapse all",["c"],"M2.5 2.5h11v11h-11zM5.5 8h5",()=>e.collapseAll()),J(n,"Fit",["f"],"M2 5V2h3M11 2h3v3M14 11v3h-3M5 14H2v-3M6 6h4v4H6z",()=>e.fit()),J(n,"Full screen",["F"],"M9.5 2.5h4v4M13.5 2.5 9.5 6.5M6.5 13.5h-4v-4M2.5 13.5l4-4",()=>n.busy(o()))]}var Ko={ArrowUp:"\u2191",ArrowDown:"\u2193",ArrowLeft:"\u2190",ArrowRight:"\u2192"};function Yt(n){let e=h("div.help",{role:"dialog","aria-label":"Keys",hidden:!0,onclick:()=>t()});function t(){e.hidden=!e.hidden;let r=(s,l)=>h("div",{},h("span",{},l),s.map(a=>h("kbd",{},a))),i=n.actions.flatMap(({label:s,keys:l=[]})=>{let a=l.map(d=>d.replace("Shift+","")).map(d=>Ko[d]??d);return l.length?r(l[0].startsWith("Shift+")?["Shift",...a]:a,s):[]});w(e,i,r(["drag","wheel"],"Pan"),r(["Ctrl+wheel","pinch"],"Zoom"))}return n.action({label:"Clear, then leave",keys:["Escape"],run(){e.hidden?n.lit?n.light(null):n.selection?n.select(null):n.root.blur():t()}}),n.root.addEventListener("keydown",r=>{if(r.ctrlKey||r.metaKey||r.altKey||r.defaultPrevented)return;let i=r.target,s=(r.shiftKey&&r.key.length>1?"Shift+":"")+r.key;if(i.matches("input, textarea, select")){s==="Escape"&&n.root.focus({preventScroll:!0});return}if(i!==n.root&&(s==="Enter"||s===" "))return;let l=n.actions.find(({keys:a})=>a?.includes(s));l&&(r.preventDefault(),r.stopPropagation(),l.run(s))}),[e,J(n,"Help",["?"],"M5.7 6a2.3 2.3 0 1 1 3.5 2c-.8.5-1.2.9-1.2 1.8M8 12.4v.1",t)]}function Je(n,e,t,o){let r=h("div",{role:"menu",hidden:!0}),i=q(e,t,()=>{r.hidden=!r.hidden;let l=({label:a,checked:d,run:c})=>h("button",{role:d===void 0?"menuitem":"menuitemcheckbox","aria-checked":d,"aria-label":a,onclick:()=>{n.root.focus({preventScroll:!0}),c()}},a);w(r,o().map(l))});i.ariaHasPopup="menu";let s=h("div.menu",{},i,r);return n.root.addEventListener("focusin",({target:l})=>{s.contains(l)||(r.hidden=!0)}),s}function Xt(n,e){let t=n.action({label:"Left to right",keys:["l"],run:()=>e.turn()}),o=n.action({label:"Dim shape arithmetic",keys:["m"],run(){e.dimShapes=!e.dimShapes,e.repaint()}});return Je(n,"View options","M2 5h6M12 5h2M2 11h2M8 11h6M10 3v4M6 9v4",()=>[{...t,checked:e.sideways},{...o,checked:e.dimShapes}])}var Wo={".html":"Interactive page (HTML)",".svg":"Picture (SVG)",".png":"Picture (PNG)",".dot":"Graphviz (DOT)"};function Qt(n,e){async function t(o){let r=n.mode==="after"?n.after:n.before,i=n.mode==="before"?n.before:n.after,s={suffix:o,before:r,after:i,opened:[...e.open],theme:n.root.dataset.theme},l=await n.command("download",s);if(!l)return;let a=URL.createObjectURL(He(l));h("a",{href:a,download:n.history.title.replace(/\.\w+$/,"")+o}).click(),setTimeout(()=>URL.revokeObjectURL(a),6e4)}return Je(n,"Export","M8 2v8M5 7l3 3 3-3M2.5 11v2.5h11V11",()=>Object.entries(Wo).map(([o,r])=>({label:r,run:()=>t(o)})))}var en={parameters:"Parameters",flops:"FLOPs",activations:"Activation size"};function tn(n,e){let t=h("div.legend",{hidden:!0,role:"group","aria-label":"Legend"}),o=null,r={};function i(d){let c=d&&new Ve(d);if(e.heat=c,e.repaint(),t.hidden=!c,!c)return;let{title:p,unit:u,combine:m,unknown:f}=c.overlay,g=([b,x])=>{let v=h("input",{type:"number",min:0,value:x,disabled:!n.live});return v.onchange=()=>{r={...c.overlay.sizes,[b]:Math.max(0,Math.round(v.valueAsNumber)||0)},s(o)},h("label",{},h("span.muted",{},b),v)};w(t,h("div",{},h("b",{},`${p}: ${z(c.total,u)}${m==="max"?" at most":""}`),q("No overlay",le,()=>s(null))),h("div.ramp",{},ue.map(b=>h("i",{style:`background: ${b}`}))),h("div.muted",{},h("span",{},z(c.low,u)),c.logarithmic&&h("span",{},"log"),h("span",{},z(c.high,u))),Object.entries(c.overlay.sizes).map(g),f>0&&h("small",{},`Not measured: ${R(f,"node")}`))}async function s(d){o=d;let c={graph:n.after,kind:o,sizes:Object.entries(r)},p=o&&await n.busy(n.ask("overlay",c));p||(r={}),o===d&&i(p||null)}n.on("frame",()=>o&&s(o)),n.onKernel("overlay",d=>{[o,r]=[d.kind??null,d.kind?d.sizes:{}],d.nodes?i(d):s(o)});let l=[...Object.keys(en),null];return n.action({label:"Next overlay",keys:["o"],run:()=>s(l[(l.indexOf(o)+1)%l.length])}),[Je(n,"Overlay","M8 2l6 3.5L8 9 2 5.5zM2 9.5 8 13l6-3.5",()=>Object.entries(en).map(([d,c])=>({label:c,checked:d===o,run:()=>s(d===o?null:d)}))),t]}var nn=`.explorer {
  & .against {
    display: flex;
    gap: 6px;
    align-items: center;
    margin: 6px 0;
    white-space: nowrap;
    & select {
      flex: 1;
      min-width: 0;
      padding: 1px 2px;
      text-overflow: ellipsis;
    }
  }
  & .event .row {
    padding: 0 0 4px;
    & b {
      font-weight: 400;
    }
  }
}
`;function ie(n,e){let[t,o]=[!1,!1],r=async()=>{t=!0;try{for(;o;)o=!1,await e().catch(i=>o||Promise.reject(i))}finally{t=!1}};return()=>{o=!0,t||n.busy(r())}}function be(n,e,t){let o=ie(n,t),r=!1,i=()=>{r=!!e.closest("[hidden]"),r||o()},s=new ResizeObserver(()=>r&&i());return s.observe(e),n.on("panel",()=>r&&i()),n.on("close",()=>s.disconnect()),queueMicrotask(i),i}var j=({history:n})=>n.steps[n.index].graph;function _(n,e){let t=n.contains(document.activeElement)&&document.activeElement;if(e(),!t||t.isConnected)return;([...n.querySelectorAll("[data-key]")].find(i=>i.dataset.key===t.dataset.key)??n.closest(".explorer"))?.focus({preventScroll:!0})}var rn={added:"+",removed:"\u2212",changed:"~",refined:"\u25C6",conflict:"!"},vt=100,Uo=8,on=60,sn=new WeakSet;function Le(n,e){let{label:t=""}=e;t.length>on&&(e.label=`${t.slice(0,on)}\u2026`),sn.add(e),n.light(e)}function an(n){n.on("frame",()=>n.lit&&sn.has(n.lit)&&n.light(null))}function se(n,{title:e,nodes:t=[],values:o=[]}){let r=t.length?t.map(i=>({node:i})):o.slice(0,1).map(i=>({value:i}));r.length&&(Le(n,{nodes:t,values:o,label:e}),n.reveal(...r))}function xe(n){return n.split(/(?<=^| )(?=[−+~])|(?=, | \()/).map(e=>{let t=Object.entries(rn).find(([,o])=>o===e[0])?.[0];return t?h(`span.${t}`,{},e):e})}var Q=n=>h("span.tail",{title:n},h("bdi",{},n));function yt(n){let e=n.mark&&h(`i.${n.mark}`,{},rn[n.mark]);return[h("div",{},e,h("b",{},n.title),!n.source&&n.name&&Q(n.name),h("small",{},n.tag)),n.source?h("div",{},n.detail&&h("small.ops",{},xe(n.detail)),n.name&&Q(n.name)):n.detail&&h("small.detail",{},n.detail),(n.old||n.new)&&h("small",{},n.old&&h("del",{},n.old),n.new&&h("ins",{},n.new)),n.source&&h("small.source",{},n.source,n.code&&h("pre",{},n.code))]}function wt(n){n.addEventListener("keydown",e=>{if(e.altKey||e.key!=="ArrowDown"&&e.key!=="ArrowUp")return;e.preventDefault();let t=[...n.querySelectorAll("[role=option]")],o=t[t.indexOf(e.target)+(e.key==="ArrowDown"?1:-1)];o?.focus(),o?.click()})}var Y=class{constructor(e,t,o=()=>{},r=i=>se(e,i)){this.app=e;this.reload=o;this.choose=r;this.rows.ariaLabel=t,this.filter.ariaLabel=`Filter ${t.toLowerCase()}`,this.filter.oninput=()=>{[this.most,this.chosen]=[vt,-1],o()},wt(this.rows)}app;reload;choose;rows=h("div.rows",{role:"listbox"});foot=h("p.muted");filter=h("input.filter",{type:"search",placeholder:"Filter",hidden:!0});bar=h("div.filters",{},this.filter);element=h("div",{},this.bar,this.rows,this.foot);shown=[];asked=["",""];most=vt;chosen=-1;async load(e,t,o,r=""){let i=JSON.stringify([t,r]);e!==this.asked[0]&&(this.filter.value=""),(e!==this.asked[0]||i!==this.asked[1])&&([this.most,this.chosen]=[vt,-1]),this.asked=[e,i];let{app:s,most:l}=this,a=this.filter.value.trim().toLowerCase(),d={text:a,most:l,...r&&{tag:r}},c=await s.ask(e,{...t,...s.live&&d}),{rows:p,total:u}=c;if(!s.live&&(a||r)){let g=b=>typeof b=="string"&&b.toLowerCase().includes(a);p=p.filter(b=>(!r||b.tag===r)&&Object.values(b).some(g)),u=p.length}this.filter.hidden=!a&&!r&&u<=Uo,this.show(p.slice(0,l));let m=()=>{this.most*=3,this.reload()},f=!s.live&&c.rows.length<c.total;return _(this.foot,()=>w(this.foot,!u&&(a||r?"Nothing matches.":o),(s.live?u:p.length)>l?h("button.link",{onclick:m,"data-key":"more"},`Show more of ${S(u)}`):f&&` This page has the first ${S(c.rows.length)} of ${S(c.total)}.`)),c}show(e){this.shown=e,w(this.foot);let t=e.map((o,r)=>h("button.row",{role:"option","data-key":r,onclick:()=>this.pick(r)},yt(o)));return _(this.rows,()=>w(this.rows,t)),this.mark(),this}move(e){let t=Math.max(0,Math.min(this.chosen+e,this.shown.length-1));this.shown.length&&(this.pick(t),Ce(this.element.closest(".panel"),this.rows.children[t]),t===this.most-1&&this.foot.querySelector("button")?.click())}pick(e){this.chosen=e,this.mark(),this.choose(this.shown[e])}mark(){for(let[e,t]of[...this.rows.children].entries())t.ariaSelected=String(e===this.chosen),t.tabIndex=e===Math.max(this.chosen,0)?0:-1}};function Ce(n,e){if(!e)return;let[t,o]=[n,e].map(r=>r.getBoundingClientRect());n.scrollTop+=Math.min(o.top-t.top-1,Math.max(o.bottom-t.bottom+1,0))}function ve(n,e,t){let o=([r,i])=>h("button",{onclick:()=>t(r),"aria-pressed":r===e,"data-key":r},i??r);return h("div.segments.even",{role:"group"},n.map(o))}var Ye=8;function ee(n,e,...t){let{root:o}=n;o.querySelector(".popup")?.dispatchEvent(new Event("close"));let r=document.activeElement,i=()=>{let f=d.contains(document.activeElement);d.remove(),m.disconnect(),o.removeEventListener("pointerdown",s,!0),f&&(o.contains(r)?r:o).focus({preventScroll:!0})},s=({target:f})=>f.closest(".popup, .stage")||i(),l=f=>{f.key==="Escape"&&(f.preventDefault(),i())},a=h("div",{},...t),d=h("div.popup",{role:"dialog","aria-label":e,tabIndex:-1,onkeydown:l,onclose:i},h("h3",{},h("span",{},e),q("Close",le,i)),a),[c,p]=[o,o.querySelector(".stage")].map(f=>f.getBoundingClientRect()),u=(r.closest("aside.left")?r.getBoundingClientRect().top-12:0)-c.top,m=new ResizeObserver(()=>{let f=Math.min(u,o.clientHeight-d.offsetHeight-Ye),g=Math.min(p.left-c.left+Ye,o.clientWidth-d.offsetWidth-Ye);d.style.inset=`${Math.max(f,p.top-c.top+Ye)}px auto auto ${g}px`});return m.observe(d),o.append(d),o.addEventListener("pointerdown",s,!0),(a.querySelector("input, button")??d).focus({preventScroll:!0}),{body:a,close:i}}function Xe(n,e){let t=Math.min(n.split(`
`).length,16),o=h("textarea",{value:n,readOnly:!0,rows:t,wrap:"off","aria-label":e}),r=h("small",{role:"status"}),i=()=>{o.select(),w(r,document.execCommand("copy")?"Copied":"Selected: press Ctrl+C")},s=()=>h("a",{href:`data:text/plain,${encodeURIComponent(n)}`,download:e}).click(),l=[h("button.primary",{onclick:i},"Copy"),h("button",{onclick:s},"Download")];return[o,h("div.buttons",{},l,r)]}var Oe={equal:"\u2713",different:"\u2717",undecided:"?",baseline:"\u25C7"},ln=4<<20;function kt({steps:n}){let e=r=>n.findIndex(({verdict:i})=>i===r),t=(r,i)=>h(`span.${r}`,{},`${Oe[r]} ${i}`);if(e("different")>=0)return t("different",`Step ${e("different")} differs`);if(e("undecided")>=0)return t("undecided","Undecided");if(e("equal")<0)return null;let o=n.findIndex(({verdict:r})=>!r);return t("equal",o<0?"Equal":`Equal up to ${o-1}`)}function cn(n){let{steps:e,verified:t}=n.history,o=kt(n.history);if(!o)return e[0].verdict?[h("p.muted",{},"No step here is meant to keep the results.")]:[];let r=[...e.entries()].filter(([l,{verdict:a,reason:d}])=>a==="different"||a==="undecided"&&d!==e[l-1].reason),i=r.map(([l,{name:a,reason:d}])=>({title:a,tag:`step ${l}`,detail:d})),s=new Y(n,"Findings",void 0,l=>{n.goto(r[i.indexOf(l)][0]),n.emit("panel","Changes")});return[h("p",{},h("b",{},o),t&&h("div.muted",{},t)),s.show(i).element]}function Mt(n){let e=h("input",{type:"file",accept:".npz,.npy","aria-label":"Inputs"}),t=h("div",{},cn(n)),o=!1;async function r(c){for(let p=0;p===0||p<c.size;p+=ln){let u=c.size?await c.slice(p,p+ln).arrayBuffer():void 0;await n.ask("upload",{offset:p,data:u})}return!0}async function i(c){let p=e.files?.[0];if(n.emit("message",""),p&&!await n.busy(r(p)))return;let u=await n.command(c,{file:p?.name??null});w(t,cn(n)),u&&c==="measure_errors"&&(d(),n.emit("kernel errors"))}let s=c=>async()=>{o||(o=!0,await n.busy(i(c)),o=!1)},l=h("button.primary",{onclick:s("verify")},"Verify the steps"),a="Colour each tensor of this step by how far it is from the first step's",{close:d}=ee(n,"Verify",n.live&&[h("p.muted",{},"Runs each step against the one before, on generated inputs or those of an .npz file."),e,h("div.buttons",{},l,h("button",{onclick:s("measure_errors"),title:a},"Measure errors"))],t);l.focus({preventScroll:!0})}var dn=`.explorer {
  & .swatch {
    flex: none;
    align-self: center;
    width: 10px;
    height: 10px;
    border-radius: 3px;
  }
  & p.name {
    color: var(--muted);
    user-select: all;
  }
  & .port {
    display: grid;
    grid-template-columns: minmax(22px, max-content) minmax(0, 1fr);
    gap: 0 8px;
    padding: 3px 0;
    & > :nth-child(n + 2) {
      grid-column: 2;
    }
    & .name {
      color: var(--ink);
    }
  }
  & .doc {
    font-size: 11px;
    white-space: pre-wrap;
  }
}

.explorer {
  & .terminal {
    display: flex;
    flex-wrap: wrap;
    padding: 1px 0;
    & code {
      color: var(--muted);
    }
  }
  & .op {
    display: flex;
    justify-content: space-between;
    width: 100%;
    padding: 0 5px;
    margin: 2px 0;
    border: 0;
    border-radius: 3px;
    background: linear-gradient(90deg, var(--group) var(--share), transparent 0);
    &:hover {
      color: var(--accent);
    }
  }
  & summary.more {
    margin: 2px 0;
    font-weight: 400;
    letter-spacing: 0;
    text-transform: none;
  }
  & .histogram {
    & > * {
      display: flex;
      justify-content: space-between;
    }
    & div {
      gap: 1px;
      align-items: end;
      height: 54px;
      border-bottom: 1px solid var(--border);
    }
    & i {
      flex: 1;
      background: var(--accent);
    }
  }
  & .panel pre {
    padding: 5px 7px;
    margin: 4px 0;
    overflow: auto;
    border-radius: 5px;
    background: var(--frame);
    color: inherit;
    font:
      10.5px / 1.45 ui-monospace,
      monospace;
    &.snippet {
      white-space: pre-wrap;
      user-select: all;
    }
  }
}
`;var Jo=6;function Qe(n,e=Jo){if(n.length<=e+1)return n;let t=n.slice(e,500);return[...n.slice(0,e),h("details",{},h("summary.more",{},`${S(n.length-e)} more`),t)]}async function hn(n){let e=n.after,t=await n.ask("summary",{graph:e}).catch(l=>l.message);if(typeof t=="string")return ne([t]);let o=([l,a,d])=>h("div.terminal",{},h("button.link",{onclick:()=>n.show({value:l})},a),h("code.muted",{},d)),r=Math.max(...Object.values(t.ops)),i=([l,a])=>{let d=`--share: ${100*a/r}%`;return h("button.op",{style:d,onclick:()=>n.emit("search",`op:${l}`),title:`Find every ${l}`},h("span",{},l),S(a))},s=Object.entries(t.opsets).map(([l,a])=>`${l} ${a}`.trim());return[h("h3",{},t.title,h("small",{},t.format)),...Qe(ne(t.problems),2),B([["nodes",S(t.nodes)],["parameters",z(t.parameters)],["constants",z(t.constant_bytes,"B")],["variables",t.variables>0&&S(t.variables)],["opset",s.join(", ")]]),...L("Inputs",Qe(t.inputs.map(o))),...L("Outputs",Qe(t.outputs.map(o))),...L("Ops",Qe(Object.entries(t.ops).map(i),12)),Object.keys(t.properties).length>0&&h("details",{},h("summary",{},"Properties"),B(Object.entries(t.properties)))]}function St({data:n,wide:e}){if(typeof n!="string")return n;let{buffer:t}=Uint8Array.from(atob(n),o=>o.charCodeAt(0));return e?new Float64Array(t):new Float32Array(t)}function et(n,e,t){let{whole:o,shape:r}=n,{rows:i,columns:s,at:l}=e?.at.length===r.length?e:o.view,a=l.map((g,b)=>Math.max(Math.min(g,r[b]-1),0)),[d,c]=[i,s].map(g=>r.includes(0)?0:g===null?1:r[g]),p=({whole:g,shape:b})=>{let x=St(g);return v=>v.some((y,k)=>y>=b[k])?0:x[v.reduce((y,k,T)=>y*g.shape[T]+k,0)]},[u,m]=[p(n),t&&p(t)],f=Array.from({length:d*c},(g,b)=>{let x=a.map((v,y)=>y===i?Math.floor(b/c):y===s?b%c:v);return m?+u(x)-+m(x):u(x)});return{...o,shape:r,view:{rows:i,columns:s,at:a,span:null},data:f,height:d,width:c,steps:[1,1]}}var Yo=[43,123,228],Xo=[234,88,12],mn=[217,38,217,255],fn=[22,163,74,255],pn={rows:16,columns:6},Qo={ArrowUp:[-1,0],ArrowDown:[1,0],ArrowLeft:[0,-1],ArrowRight:[0,1]};function K(n,e=4){if(typeof n=="string"||Number.isInteger(n)&&Math.abs(n)<1e9)return String(n);if(!Number.isFinite(n))return String(n).replace("Infinity","\u221E");let[t,o]=[Number(n.toPrecision(e)),Math.abs(n)];return o<.001||o>=1e6?t.toExponential():String(t)}var un=([n,e,t,o])=>`rgba(${n},${e},${t},${o/255})`;function er(n,e){let[t,o]=[n*e>0?Math.min(Math.abs(n),Math.abs(e)):0,Math.max(-n,e)];return r=>{if(!Number.isFinite(r))return Number.isNaN(r)?mn:fn;let i=o>t?(Math.abs(r)-t)/(o-t):r&&.3;return[...r<0?Yo:Xo,255*(t?.12+.88*i:i**.6)]}}function ye(n,e){let[t,o]=[h("div.axes"),h("div")],r=null,i="",s=ie(n,async()=>{let c=await e(r).catch(p=>p.message);t.hidden=typeof c=="string",_(d,()=>{if(typeof c=="string")return w(o,h("p.muted",{},c));w(o,c.height?nr(c,a):h("p.muted",{},"It has no elements."));let p=JSON.stringify([c.shape,c.view.rows,c.view.columns]);p!==i&&w(t,tr(c,a)),i=p,l=c.view})}),l;function a(c){let p=r?.at.length===l.at.length?r:l;r={...p,...c(p)},s()}let d=Object.assign(h("div.heatmap",{},t,o),{refresh:s});return s(),d}function tr({shape:n,view:e},t){if(n.length<2)return[];let o=(i,s,l)=>{let a=()=>t(c=>{let p=d.selectedIndex,u=c.at.map((m,f)=>[p,c.rows,c.columns].includes(f)?0:m);return{[i]:p,[s]:c[s]===p?c[i]:c[s],at:u,span:null}}),d=h("select",{"aria-label":`Axis of the ${i}`,"data-key":i,onchange:a},n.map((c,p)=>h("option",{selected:p===e[i]},`axis ${p} (${c})`)));return h("label",{},l,d)},r=n.flatMap((i,s)=>{if(i<2||s===e.rows||s===e.columns)return[];let l=h("output",{},String(e.at[s])),a=()=>{l.value=d.value,t(c=>({at:c.at.with(s,d.valueAsNumber)}))},d=h("input",{type:"range",max:i-1,value:e.at[s],"aria-label":`Index on axis ${s}`,"data-key":`axis ${s}`,oninput:a});return h("label.wide",{},`axis ${s}`,d,l)});return[o("rows","columns","\u2193"),o("columns","rows","\u2192"),...r]}function nr(n,e){let{height:t,width:o,steps:r,view:i}=n,s=Array.from(St(n)),l=s.filter(Number.isFinite),a=l.reduce((A,P)=>Math.min(A,P),l[0]??0),d=l.reduce((A,P)=>Math.max(A,P),a),c=er(a,d),p=typeof s[0]=="string",u=p||t<=pn.rows&&o<=pn.columns,m=r[0]*r[1]>1,f=h("canvas",{width:o,height:t,style:`opacity: ${u?.55:1}`}),g=new ImageData(o,t);if(!p)for(let[A,P]of s.entries())g.data.set(c(+P),A*4);f.getContext("2d")?.putImageData(g,0,0);let b=m?`A cell is the largest of ${r.map(S).join("\xD7")}: click to zoom.`:"",x=h("small.readout",{"aria-live":"polite"}),v=h("i",{hidden:!0}),[y,k]=[0,0],T=()=>i.at.map((A,P)=>P===i.rows?A+y*r[0]:P===i.columns?A+k*r[1]:A),C=(A,P)=>{[y,k]=[Math.max(0,Math.min(A,t-1)),Math.max(0,Math.min(P,o-1))],v.hidden=!1,v.style.cssText=`top: ${100*y/t}%; left: ${100*k/o}%;
      height: ${100/t}%; width: ${100/o}%`;let H=K(s[y*o+k],7);x.textContent=`${m?"largest from ":""}[${T().join(", ")}] = ${H}`},V=()=>m&&e(()=>({at:T(),span:Math.max(...r,32)})),ae=()=>{v.hidden=!0,x.textContent=""},st=h("div.plane",{tabIndex:0,role:"img","aria-label":`Heatmap of ${t} by ${o} cells`,"data-key":"plane",style:`height: ${u?t*20:Math.min(Math.max(t*5,24),120)}px;
        grid-template-columns: repeat(${o}, minmax(0, 1fr))`,onpointermove({clientX:A,clientY:P}){let H=f.getBoundingClientRect(),[ke,W]=[(P-H.top)/H.height,(A-H.left)/H.width];C(Math.floor(ke*t),Math.floor(W*o))},onpointerleave:ae,onblur:ae,onclick:V,onkeydown(A){let P=Qo[A.key];if(A.key==="Enter")V();else if(P)C(y+P[0],k+P[1]);else return;A.preventDefault()}},f,u&&s.map(A=>h("span",{},K(A,3))),v),at=Array.from({length:33},(A,P)=>un(c(a+(d-a)*P/32))),_e=(A,P,H)=>s.some(H)&&[h("b",{style:`background: ${un(P)}`}),A],M=h("small.scale",{hidden:p},!!l.length&&[K(a,3),h("i",{style:`background: linear-gradient(90deg, ${at.join()})`}),K(d,3)],_e("NaN",mn,Number.isNaN),_e("\u221E",fn,A=>Math.abs(A)===1/0)),E=()=>e(({at:A,rows:P,columns:H})=>({at:A.map((ke,W)=>W===P||W===H?0:ke),span:null})),O=h("button.link",{hidden:!i.span,"data-key":"out",onclick:E},"Zoom out");return[st,h("div.under",{},M,x),h("small",{hidden:!b&&!i.span},b," ",O)]}function Tt(n,e,t,o){let r=h("div");return n.ask("constant_details",{graph:e,value:t}).then(i=>{if(!i)return;let{absent:s,statistics:l,elements:a,shape:d,bytes:c,whole:p}=i,u=async f=>p?et({whole:p,shape:d},f):n.ask("constant_slice",{graph:e,value:t,view:f}),m=d.reduce((f,g)=>f*g,1);w(r,ne(s?[s]:[]),L("Elements",[l&&rr(l),l&&B([["count",`${S(m)} \xB7 ${z(c,"B")}`],...or(l,m)]),a?h("pre",{},a):!s&&(n.live||p)&&ye(n,u)]),L("In Python",[n.live&&!s&&h("pre.snippet",{},`session.graph.value(${JSON.stringify(o)}).constant`)]))}),r}function or({mean:n,deviation:e,zeros:t,nans:o,infinities:r},i){return[["mean",K(n)],["deviation",K(e)],["zeros",`${Number((100*t/i).toPrecision(3))}%`],["NaN",o>0&&h("b.removed",{},S(o))],["infinite",r>0&&h("b.removed",{},S(r))]]}function rr({histogram:n,minimum:e,maximum:t}){let[o,r]=[Math.max(...n),(t-e)/n.length],i=(s,l)=>h("i",{style:`height: ${s&&2+98*s/o}%`,title:`${S(s)} from ${K(e+l*r)}`});return h("div.histogram",{},h("div",{role:"img","aria-label":"Histogram"},n.map(i)),h("small",{},h("span",{},K(e)),h("span",{},K(t))))}async function gn(n,e,t,o){let r=await n.busy(n.ask("trace",{graph:n.after,node:e,way:t,depth:o}));r&&n.light({nodes:r,dim:!0,label:R(r.length-1,t.slice(0,-1))})}async function bn(n){let{nodes:e,label:t}=n.lit??{},o=e&&await n.busy(n.ask("isolate",{graph:n.after,nodes:e}));o!==void 0&&(n.light(null),n.isolate({graph:o,label:`Isolated: ${t}`}))}function xn(n){let e=(t,o)=>{let r=()=>n.selection&&"node"in n.selection&&gn(n,n.selection.node,t,null);n.action({label:`Trace ${t}`,keys:[o],run:r})};e("producers","u"),e("consumers","w"),n.live&&n.action({label:"Isolate what is lit",keys:["i"],run:()=>bn(n)})}function vn(n,e){let t=h("select",{"aria-label":"How far to trace"},["all","1","2","4","8","16","32"].map(l=>h("option",{},l))),o=h("div"),r,i=async l=>{r=l,await gn(n,e,l,Number(t.value)||null),n.live&&w(o,ir(n))};t.onchange=()=>r&&i(r);let s=l=>h("button",{onclick:()=>i(l),"aria-label":`Trace ${l}`},l);return h("div",{},h("div.buttons",{},s("producers"),s("consumers"),t),o)}function ir(n){let[e,t]=[n.after,n.lit],o=n.history.title.match(/\.\w+$/)?.[0]??".onnx",r=h("input",{value:`region${o}`,size:11,"aria-label":"File to save the region in"}),i=h("p.muted"),s=async()=>{let a=await n.command("save_region",{graph:e,nodes:t?.nodes,path:r.value});w(i,a&&`Saved ${a}`)};return[h("div.buttons",{},h("button",{onclick:()=>{n.light(t),bn(n)}},"Isolate"),h("button",{onclick:s},"Save as"),r),i]}var te=[],Re=[],wn={title:"Node",side:"right",css:dn,setup:xn,mount(n,e){let t=0,o=async()=>{let r=++t,{selection:i}=e;if(i||await e.settled(),r!==t)return;let s=await(i?e.busy(sr(e,i)):hn(e));r===t&&w(n,s)};e.on("select",o),e.on("frame",o),o()}};async function sr(n,e){let t=c=>{let p=u=>n.ask(c,{graph:u,...e});return Promise.all([n.before===n.after?void 0:p(n.before),p(n.after)])},o=[h("p.muted",{},"The selection is not in this step.")],r=(c,p)=>Promise.all(c.map(u=>u(n,p)));if("node"in e){let[[c,p],u]=await Promise.all([t("node_details"),r(te,e.node)]),m=p??c;if(!m)return o;let[f]=m.inputs.length?[]:m.outputs.filter(g=>g.constant!==void 0);return[...ar(n,m,c??m,yn(c,p)),f&&Tt(n,p?n.after:n.before,f.value,f.name),...L("Trace",[p&&vn(n,e.node)]),...u,lr(n,m.kind)]}let[[i,s],l]=await Promise.all([t("value_details"),r(Re,e.value)]),a=s??i;if(!a)return o;let d=a.constant&&Tt(n,s?n.after:n.before,e.value,a.name);return[...cr(n,a,i??a,yn(i,s)),d,...l]}function yn(n,e){return!e&&h("span.tag.removed",{},"\u2212 removed")||n===null&&h("span.tag.added",{},"+ added")}function we(n,e){return n===e?e?.split(/(?<=\/)/).flatMap(t=>[t,h("wbr")])??[]:[n!==void 0&&h("del",{},n),e!==void 0&&h("ins",{},e)]}var tt=(n,e,t)=>t.map(([o,r])=>h("button.link",{onclick:()=>n.show({node:o})},`${e} ${r}`));function ar(n,e,t,o){let[,r,i,s]=e.kind,l=Object.keys({...t.attrs,...e.attrs}),a=(d,c,p,u)=>L(d,[...p,...u.filter(({port:m})=>!p.some(f=>f.port===m))].map(m=>{let[f,g]=[u,p].map(x=>x.find(v=>v.port===m.port)),b=()=>n.select({value:m.value});return h("div.port",{},h("span.muted",{},m.port),h("button.link.name",{onclick:b,title:m.name},we(f?.name,g?.name)),h("code",{},we(f?.type,g?.type),m.constant?.startsWith("=")&&` ${m.constant}`),h("div.peers",{},m.constant===void 0&&tt(n,c,m.peers)))}));return[h("h3",{},h("i.swatch",{style:`background: ${X(e.category)}`}),we(t.kind[1],r),h("small",{},[i,s?`opset ${s}`:""].join(" ")),o),e.name&&h("p.name",{},we(e.name,e.name)),...ne(e.problems),...L("Attributes",l.length?[B(l.map(d=>[d,we(t.attrs[d],e.attrs[d])]))]:[]),...a("Inputs","\u2190",e.inputs,t.inputs),...a("Outputs","\u2192",e.outputs,t.outputs),...L("Runs after",tt(n,"\u2190",e.controls))]}function lr(n,e){let t=h("details",{hidden:!0},h("summary",{},`About ${e[1]}`));return n.ask("documentation",{kind:e}).then(o=>{t.hidden=!o,t.append(h("p.doc",{},o?.trim()))}),t}function cr(n,e,t,o){return[h("h3",{},e.role,o),h("p.name",{},e.name),...ne(e.problems),B([["type",we(t.type,e.type)],["in the file",e.declared],["also named",e.aliases.join(", ")]]),...L("Made by",tt(n,"\u2190",e.producers)),...L("Read by",tt(n,"\u2192",e.readers))]}var Et="transformations_config";function At(n,e){let t=e.filter(({nodes:r})=>r).length,o=e.flatMap(r=>r.nodes??[]);Le(n,{nodes:o,label:`The config has ${t||"no"} match${t===1?"":"es"}`})}async function Pt(n){let{steps:e,upcoming:t,index:o}=n.history,r=e[o+1]??t[0];if(r?.name!==Et||!r.options||r.off)return[];let i=({message:s})=>n.live?[{title:s,mark:"conflict"}]:[];return n.ask("next_matches",{step:o}).catch(i)}function kn(n){let{selection:e}=n;if(!e||!("node"in e))return;let t=new Set(n.lit?.nodes);t.delete(e.node)||t.add(e.node),n.light(t.size?{nodes:[...t],label:`${R(t.size,"node")} gathered`}:null)}function Mn(n){let e="",t=ie(n,async()=>{let{steps:o,upcoming:r,index:i}=n.history,s=JSON.stringify([i,j(n),o[i+1]?.graph??r[0]]);if(s===e)return;e=s;let l=await Pt(n);l.length&&i===n.history.index&&At(n,l)});n.on("history",t),n.settled().then(t),n.live&&n.action({label:"Gather the node for a config",keys:["s"],run:()=>kn(n)})}function dr(n,e,t){let o=n.lit?.nodes?.length?n.lit.nodes:null,r=[...t.matchAll(/(?<=.)\//g)].map(({index:m})=>t.slice(0,m+1)).reverse(),i=[...o?[{label:`The ${R(o.length,"lit node")}`,nodes:o,scope:null}]:[],{label:"This node",nodes:[e],scope:null},...r.map(m=>({label:`All in ${m}`,nodes:[],scope:m}))],[s,l]=[j(n),h("div")],a=ie(n,async()=>{let{nodes:m,scope:f}=i[d.selectedIndex],g={graph:s,nodes:m,scope:f,id:c.value,op:p.value};try{let b=await n.ask("config_entry",g);w(l,Xe(b.text,"config.json")),n.light({nodes:b.nodes,label:`${R(b.nodes.length,"node")} gathered`})}catch(b){w(l,h("p.problem",{},b.message))}}),d=h("select",{onchange:a},i.map(({label:m})=>h("option",{},m))),c=h("input",{placeholder:"Selection",oninput:a}),p=h("input",{placeholder:"none: your pass of that id",oninput:a}),u=Object.entries({nodes:d,id:c,op:p}).map(([m,f])=>h("label",{},h("span",{},m),f));ee(n,"Config entry",h("div.fields",{},u),l),a()}te.push(async(n,e)=>{let t=n.live&&await n.ask("node_details",{graph:j(n),node:e});if(!t)return null;let r=[h("button.link",{onclick:()=>kn(n),title:"Add this node to those that are lit, or take it out (s)"},"Gather"),h("button.link",{onclick:()=>dr(n,e,t.name)},"Export as an entry\u2026")];return h("div",{},L("Config",r))});var Sn=`.explorer {
  & .tail {
    display: block;
    min-width: 0;
    overflow: hidden;
    direction: rtl;
    text-align: left;
    text-overflow: ellipsis;
    white-space: nowrap;
  }
  & .filter {
    width: 100%;
    min-width: 0;
  }
  & .filters {
    display: flex;
    gap: 4px;
    margin: 4px 0;
  }
  & .segments.even {
    width: auto;
    margin: 6px 0;
    font-size: 11px;
    & button {
      flex: auto;
      padding: 1px 2px;
      white-space: nowrap;
    }
  }
  & .rows {
    margin: 0 -6px;
  }
  & .row {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    width: 100%;
    padding: 3px 6px;
    border: 0;
    text-align: left;
    overflow-wrap: anywhere;
    & > div {
      display: flex;
      gap: 5px;
      align-items: baseline;
      & .tail {
        flex: 1 1 0;
        color: var(--muted);
        font-size: 11px;
      }
      & small {
        margin-left: auto;
        white-space: nowrap;
      }
    }
    & b {
      font-weight: 500;
    }
    & i {
      flex: none;
      width: 7px;
      font-style: normal;
      font-weight: 700;
      &.refined {
        font-size: 8px;
      }
    }
    & > div .ops {
      margin-left: 0;
      white-space: normal;
    }
    & :is(del, ins) {
      display: inline-block;
    }
    & :is(.detail, small > span) {
      white-space: pre-wrap;
    }
    & .source pre {
      margin: 2px 0;
      white-space: pre-wrap;
    }
    &[aria-selected="false"] .source {
      display: none;
    }
  }
  & [role="option"][aria-selected="true"] {
    background: color-mix(in srgb, var(--accent) 14%, var(--paper));
  }
  & :is(.conflict, .different) {
    color: var(--problem);
  }
  & .equal {
    color: var(--added);
  }
  & .undecided {
    color: var(--changed);
  }
  & .primary {
    border-color: var(--accent);
    background: var(--accent);
    color: var(--paper);
  }
  & .fields {
    display: grid;
    grid-template-columns: fit-content(45%) minmax(0, 1fr);
    gap: 4px 8px;
    align-items: center;
    margin: 8px 0;
    & label {
      display: contents;
    }
    & [type="checkbox"] {
      justify-self: start;
    }
  }
}
`;var Tn=`.explorer aside.left .panel.passes {
  display: flex;
  flex-direction: column;
  padding: 0;
  overflow: hidden;
}
.explorer .passes {
  & .bar {
    display: flex;
    flex-wrap: wrap;
    align-items: center;
    padding: 2px 4px 2px 10px;
    & h4 {
      flex: 1;
      margin: 0;
    }
    & select {
      width: 100%;
      padding: 1px 2px;
      margin: 2px 2px 2px -4px;
      font-size: 11px;
      text-overflow: ellipsis;
    }
  }
  & .steps {
    flex: 1;
    padding: 0 4px 4px;
    overflow: hidden auto;
    overscroll-behavior: contain;
    & h4 {
      margin-left: 6px;
    }
  }
  & .foot {
    display: flex;
    border-top: 1px solid var(--line);
    &:empty {
      display: none;
    }
    & button {
      flex: auto;
      padding: 5px 2px;
      overflow: hidden;
      border: 0;
      border-radius: 0;
      color: var(--accent);
      text-overflow: ellipsis;
      white-space: nowrap;
      &:first-child {
        flex: 1 0 44px;
      }
    }
  }
  & .pass {
    display: grid;
    grid-template-columns: 18px minmax(0, 1fr) auto;
    align-items: center;
    width: 100%;
    padding: 2px 5px 2px 1px;
    border: 0;
    border-radius: 5px;
    text-align: left;
    & > * {
      overflow: hidden;
      text-overflow: ellipsis;
      white-space: nowrap;
    }
    & b {
      font-weight: 500;
    }
    & .line {
      grid-column: 2 / 4;
    }
    & .end {
      padding-left: 4px;
      font-size: 10px;
    }
    & span.end {
      font-size: 12px;
      font-weight: 700;
    }
    &:not(.own) > :first-child::before {
      display: block;
      box-sizing: border-box;
      width: 8px;
      height: 8px;
      margin: 4px auto;
      border: 1.5px solid var(--edge);
      border-radius: 50%;
      background: var(--edge);
      content: "";
    }
    &.idle > :first-child::before {
      scale: 0.5;
    }
    &:is(.idle, .own) b,
    &.upcoming {
      color: var(--muted);
      font-weight: 400;
    }
    &.undone > * {
      opacity: 0.65;
    }
    &.base {
      box-shadow: inset 0 0 0 1px var(--lit);
    }
    &[aria-current="true"] {
      background: color-mix(in srgb, var(--accent) 14%, var(--paper));
      & > :first-child::before {
        border-color: var(--accent);
        background: var(--accent);
        scale: 1;
      }
      & b {
        color: var(--ink);
        font-weight: 600;
      }
    }
    &.own i {
      color: var(--accent);
      font-style: normal;
      text-align: center;
    }
  }
  & .pass.upcoming {
    padding-block: 1px;
    &:hover {
      background: var(--group);
      color: var(--ink);
    }
    & button {
      padding: 1px 0;
      border: 0;
      background: none;
      text-align: left;
    }
    &:not(.ran) > :first-child::before {
      background: none;
    }
    & [aria-checked="false"] {
      opacity: 0.4;
      & + * {
        opacity: 0.6;
        text-decoration: line-through;
      }
    }
    &[data-drop="above"] {
      box-shadow: inset 0 2px var(--accent);
    }
    &[data-drop="below"] {
      box-shadow: inset 0 -2px var(--accent);
    }
  }
  & :not(.upcoming) + .upcoming {
    margin-top: 4px;
  }
  & .fold {
    display: flex;
    gap: 5px;
    align-items: center;
    width: 100%;
    padding: 1px 5px 1px 19px;
    border: 0;
    color: var(--muted);
    font-size: 10px;
    white-space: nowrap;
    & span {
      display: flex;
      flex: 1;
      gap: 5px;
      align-items: center;
    }
    & span::after {
      flex: 1;
      border-top: 1px dotted var(--border);
      content: "";
    }
  }
}
@container (width < 1000px) {
  .explorer .passes {
    font-size: 11px;
    & .time {
      display: none;
    }
  }
}
.explorer {
  & :is(.popup, .progress) {
    position: absolute;
    z-index: 2;
    border: 1px solid var(--line);
    border-radius: 8px;
    background: var(--paper);
    box-shadow: var(--shadow);
  }
  & .message {
    z-index: 3;
  }
  & .popup {
    display: flex;
    flex-direction: column;
    width: 340px;
    max-width: calc(100% - 16px);
    max-height: calc(100% - 52px);
    outline: 0;
    overflow-wrap: anywhere;
    &:has(textarea) {
      width: 460px;
    }
    & h3 {
      flex-wrap: nowrap;
      align-items: center;
      justify-content: space-between;
      margin: 4px 4px 0 12px;
      font-size: 13px;
    }
    & > div {
      padding: 0 12px 6px;
      overflow: auto;
      overscroll-behavior: contain;
    }
    & .catalog {
      height: 340px;
      margin-top: 4px;
      overflow: auto;
    }
    & .buttons {
      align-items: center;
    }
    & [type="file"] {
      width: 100%;
      padding: 0;
      border: 0;
      color: var(--muted);
      &::file-selector-button {
        padding: 2px 8px;
        margin-right: 8px;
        border: 1px solid var(--line);
        border-radius: 5px;
        background: var(--paper);
        color: var(--ink);
        font: inherit;
      }
    }
    & textarea {
      display: block;
      width: 100%;
      padding: 6px 8px;
      border: 1px solid var(--line);
      border-radius: 5px;
      background: var(--frame);
      color: inherit;
      font: 11px / 1.5 monospace;
      resize: none;
    }
  }
  & .progress {
    bottom: 48px;
    left: 50%;
    z-index: 3;
    display: grid;
    grid-template-columns: minmax(0, 1fr) auto;
    gap: 4px 8px;
    align-items: center;
    width: 280px;
    padding: 6px 8px 6px 12px;
    translate: -50%;
    & span {
      overflow: hidden;
      text-overflow: ellipsis;
      white-space: nowrap;
    }
    & b {
      margin-right: 6px;
      font-weight: 500;
    }
    & button {
      grid-row: span 2;
    }
  }
  & progress {
    width: 100%;
    height: 10px;
    accent-color: var(--accent);
  }
}
`;async function $t(n){let e=await n.busy(n.ask("pass_catalog"));if(!e)return;let t=h("div.rows.catalog"),o=()=>{let l=s.value.trim().toLowerCase(),a=e.filter(({name:d})=>d.toLowerCase().includes(l.replaceAll(" ","_")));return[...new Set([...a,...e.filter(({doc:d})=>d.toLowerCase().includes(l))])]},r=()=>{let l=({name:d,doc:c,own:p})=>h("button.row",{onclick:()=>Ie(n,{name:d}),"aria-label":d},h("div",{},h("b",{},d),p&&h("small.tag",{},"yours")),h("small",{},c)),a=o();w(t,a.map(l),!a.length&&h("p.muted",{},"Press Enter to ask for it by this name."))},s=h("input.filter",{placeholder:"Find a pass","aria-label":"Find a pass",oninput:r,onkeydown:({key:l})=>{l==="Enter"&&Ie(n,{name:o()[0]?.name??s.value.trim()})}});r(),ee(n,"Add a pass",s,t)}async function Ie(n,{name:e,nth:t,off:o}){let r={name:e,nth:t??null},i=await n.busy(n.ask("pass_form",r));if(!i)return;let s={},l=i.fields.map(k=>{let T=k.is_switch?h("input",{type:"checkbox",checked:(k.text||k.default)==="True"}):h("input",{value:k.text,placeholder:k.default,spellcheck:!1});return T.oninput=()=>{s[k.name]=k.is_switch?T.checked?"True":"False":T.value},h("label",{},h("span",{},k.name),T)}),a=async(k,T)=>{n.emit("message",""),await n.command(k,{...T})&&y()},d=(k,T,C)=>h("button",{type:"button",onclick:T,title:C},k),c=()=>n.command("set_options",{...r,options:s}),p=()=>a("apply_pass",{...r,options:s}),u=k=>()=>a("add_pass",{name:e,options:s,where:k}),m=k=>()=>n.command("move_pass",{...r,by:k}),f=h("div"),g=async()=>{n.emit("message","");let k=await n.busy(n.ask("typed_matches",{...r,options:s}));w(f,k&&new Y(n,"Matches").show(k).element),k&&At(n,k)},b=k=>h("button.primary",{},k),x=t===void 0?[[b("Apply now"),d("Add as next",u("next")),d("Add at the end",u("last"))]]:[[l.length>0&&b("Save"),d("Run to here",async()=>await c()&&a("run_through",r)),d("Apply now",p,"On the step on screen, leaving the pipeline as it is")],[d("Earlier",m(-1),"Alt+\u2191 in the list"),d("Later",m(1),"Alt+\u2193 in the list"),d(o?"Switch on":"Switch off",()=>n.command("switch_pass",r).then(y)),d("Remove",()=>a("remove_pass",r),"Delete in the list")]];e===Et&&x.push([d("Show matches",g)]);let v=k=>{k.preventDefault(),t===void 0?p():a("set_options",{...r,options:s})},{close:y}=ee(n,e,i.doc.split(`

`).map(k=>h("p.muted",{},k.replaceAll("`",""))),h("form",{onsubmit:v},l.length>0&&h("div.fields",{},l),x.map(k=>h("div.buttons",{},k))),f)}var ur=400;function En(n){let[e,t]=[h("span"),h("progress")],o=()=>{i.hidden||(w(r,"Stopping\u2026"),n.busy(n.ask("cancel")))},r=h("button",{"aria-label":"Cancel",title:"Finished steps are kept (C)",onclick:o}),i=h("div.progress",{hidden:!0,role:"status"},e,r,t),[s,l]=[0,0];n.root.append(i),n.live&&n.action({label:"Cancel a long run",keys:["C"],run:o}),n.onKernel("progress",a=>{if(clearTimeout(l),!a){l=setTimeout(()=>{i.contains(document.activeElement)&&n.root.focus({preventScroll:!0}),clearTimeout(s),[i.hidden,s]=[!0,0]},50);return}s||=setTimeout(()=>{w(r,"Cancel"),i.hidden=!1},ur);let{label:d,done:c,total:p,upcoming:u}=a,m=n.history.upcoming.length,f=p?`${S(c)} of ${S(p)}`:c>0&&S(c);w(e,h("b",{},d),h("small",{},f)),p||u<m?t.value=p?c/p:1-u/m:t.removeAttribute("value")})}function Ne(n){return n?n<.001?"<1 ms":n<1?`${Math.round(n*1e3)} ms`:`${n.toFixed(1)} s`:""}async function Pn(n){let e=await n.command("step_rewrite");e&&se(n,e)}async function $n(n){let e=await n.busy(n.ask("python_source"));e&&ee(n,"These steps in Python",Xe(e,"steps.py"))}function An(n,e){let{steps:t,index:o}=n.history,r=e?t.findIndex(({idle:i},s)=>s>o&&!i):t.findLastIndex(({idle:i},s)=>s<o&&!i);r>=0?n.goto(r):e&&n.live&&n.command("step_to_change")}var Ln={title:"Passes",side:"left",css:Sn+Tn,setup(n){En(n),an(n),Mn(n);let e=(t,o,r)=>n.action({label:t,keys:[o],run:r});e("Forward to a step that acts","N",()=>An(n,!0)),e("Back to a step that acts","P",()=>An(n,!1)),e("Hide or show idle passes","h",()=>n.root.querySelector(".hide-idle")?.click()),n.live&&(e("Next rewrite","r",()=>Pn(n)),e("Add a pass","A",()=>$t(n)),e("Verify","v",()=>Mt(n)),e("Show as Python","y",()=>$n(n)))},mount:(n,e)=>new Lt(n,e)},Lt=class{constructor(e,t){this.host=e;this.app=t;e.classList.add("passes"),w(e,this.bar,this.list,this.foot),this.list.onkeydown=s=>this.arrows(s);let{branch:o}=t.history;t.on("history",()=>{if(o!==t.history.branch)for(let s of[this.opened,this.toolsIdle])s.clear();o=t.history.branch,this.draw()}),t.on("frame",()=>this.draw());let r=s=>{this.own=s,this.draw()};t.onKernel("own passes",r),t.onKernel("progress",s=>{let l=[...this.list.querySelectorAll(".upcoming")],a=s?l.length-s.upcoming:0;for(let[d,c]of l.entries())c.classList.toggle("ran",d<a)});let i=()=>t.ask("pass_catalog");t.live&&t.settled().then(i).then(s=>r(s.flatMap(({own:l,name:a})=>l?a:[])),Boolean),this.draw()}host;app;hidesIdle=!0;opened=new Set;toolsIdle=new Map;own=[];dragged=null;shownIndex=-1;bar=h("div.bar");list=h("div.steps");foot=h("div.foot");draw(){let{app:e}=this,{steps:t,upcoming:o,index:r}=e.history,i=o.slice(t.at(-1)?.partial==="pipeline"?1:0),s=this.own.map(d=>h("button.pass.own",{onclick:()=>Ie(e,{name:d}),"data-key":`own ${d}`,title:d},h("i",{},"+"),h("b",{},d))),l=kt(e.history),a=(d,c,p,u)=>h("button",{"aria-label":d,title:`${d} (${c})`,"data-key":c,onclick:p},u);if(_(this.host,()=>{w(this.bar,this.tools()),w(this.list,this.stepRows(),e.live&&i.map((d,c)=>this.upcomingRow(d,c,i)),s.length>0&&[h("h4",{},"Your passes"),...s]),w(this.foot,e.live&&a("Add a pass","A",()=>$t(e),"+ Add"),(e.live||l)&&a("Verify","v",()=>Mt(e),l??"Verify"))}),r!==this.shownIndex){let d=this.list.querySelector('[aria-current="true"]');for(let c of[d?.nextElementSibling??null,d])Ce(this.list,c)}this.shownIndex=r}tools(){let{app:e}=this,{branches:t,branch:o}=e.history,r=(a,d,c,p)=>{let u=q(a,c,p);return u.title=`${a} (${d})`,u.dataset.key=d,u},i=r("Hide idle passes","h","M2 3h12L9.5 8.5V13l-3-1.5v-3z",()=>{this.hidesIdle=!this.hidesIdle,this.opened.clear(),this.draw()});i.classList.add("hide-idle"),i.ariaPressed=String(this.hidesIdle);let l=h("select",{"aria-label":"Branch","data-key":"branch",onchange:()=>e.command("switch_branch",{branch:l.selectedIndex})},t.map((a,d)=>h("option",{selected:d===o},`Branch ${d+1}: ${a}`)));return[h("h4",{},"Passes"),e.live&&r("Next rewrite","r","M2 9a5.5 5.5 0 0 1 11-1.5M13.5 4v3.7H9.8M8 12.5v.1",()=>Pn(e)),i,e.live&&r("Show as Python","y","M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5",()=>$n(e)),e.live&&t.length>1&&l]}stepRows(){let{steps:e,index:t,idle:o}=this.app.history,r=(s,l)=>s?.idle&&s.summary==="no change"&&l!==t&&s.verdict!=="different",i=[];for(let s=0;s<e.length;s++){let l=s;for(i.push(this.stepRow(s));this.hidesIdle&&r(e[s+1],s+1);)s++;let a=e.slice(l+1,s+1);a.length&&(i.push(this.fold(l,a.length,"",a.map(({name:c})=>c).join(`
`))),this.opened.has(l)&&i.push(...a.map((c,p)=>this.stepRow(l+1+p))));let d=o[s];d&&i.push(...this.tracedIdle(s,...d))}return i}fold(e,t,o,r){return h("button.fold",{onclick:()=>{this.opened.delete(e)||this.opened.add(e),this.draw()},title:r,"aria-expanded":this.opened.has(e),"data-key":`fold ${e}`},h("span",{},`${S(t)} idle`),o)}tracedIdle(e,t,o){let r=!this.hidesIdle||this.opened.has(e);r&&!this.toolsIdle.has(e)&&(this.toolsIdle.set(e,[]),this.app.busy(this.app.ask("idle_passes",{step:e})).then(s=>{this.toolsIdle.set(e,s??[]),this.draw()}));let i=(r?this.toolsIdle.get(e)??[]:[]).map(([s,l])=>h("div.pass.idle",{title:s},h("i"),h("b",{},s),h("small.end",{},Ne(l))));return[this.hidesIdle&&this.fold(e,t,Ne(o)),...i]}stepRow(e){let{app:t}=this,{steps:o,index:r}=t.history,{name:i,summary:s,seconds:l,idle:a,verdict:d,reason:c,note:p,options:u}=o[e],m=({shiftKey:b})=>{if(!b||!t.live)return t.goto(e);t.compare(e),t.emit("panel","Changes")},f=[`${e}. ${i}${u?`(${u})`:""}`,s,p,d&&`${d}: ${c}`],g=h("button.pass",{"aria-current":e===r,"data-key":`step ${e}`,title:f.filter(Boolean).join(`
`),onclick:m},h("i"),h("b",{},i),d&&e?h(`span.end.${d}`,{role:"img","aria-label":d},Oe[d]):!a&&h("small.end.time",{},Ne(l)),(s!=="no change"||e===r)&&h("small.line",{},a?s:xe(s)),(p||u)&&h("small.line",{},p??u));for(let[b,x]of Object.entries({idle:a,undone:e>r,base:e===t.base&&e!==r}))g.classList.toggle(b,!!x);return g}upcomingRow(e,t,o){let{app:r}=this,{name:i,nth:s,off:l,options:a}=e,d=(u,m={})=>r.command(u,{name:i,nth:s,...m}),p=h("div.pass.upcoming",{draggable:!0,onkeydown:u=>{let m=u.altKey&&{ArrowUp:-1,ArrowDown:1}[u.key];if(m)d("move_pass",{by:m});else if(u.key==="Delete")d("remove_pass");else return;u.preventDefault(),u.stopPropagation()},ondragstart:()=>{this.dragged=t},ondragend:()=>{this.dragged=null},ondragover:u=>{this.dragged!==null&&(u.preventDefault(),p.dataset.drop=t<this.dragged?"above":"below")},ondragleave:()=>delete p.dataset.drop,ondrop:u=>{u.preventDefault();let m=this.dragged??t;r.command("move_pass",{name:o[m].name,nth:o[m].nth,by:t-m})}},h("button",{role:"switch","aria-checked":!l,"aria-label":`Run ${i}`,title:l?"Switch on":"Switch off","data-key":`switch ${i} ${s}`,onclick:()=>d("switch_pass")}),h("button.name",{onclick:()=>Ie(r,e),"data-key":`pass ${i} ${s}`,title:i},i),a&&h("small.line",{title:a},a));return p}arrows(e){if(e.altKey||e.key!=="ArrowDown"&&e.key!=="ArrowUp")return;e.preventDefault();let t=[...this.list.querySelectorAll("button:not([role])")],o=e.target,r=t.indexOf(o.role?o.nextSibling:o);t[r+(e.key==="ArrowDown"?1:-1)]?.focus()}};var Cn=new WeakMap,On={title:"Changes",side:"right",css:nn,setup(n){let e=()=>(n.emit("panel","Changes"),Cn.get(n));n.action({label:"Next change",keys:["j"],run:()=>e().move(1)}),n.action({label:"Previous change",keys:["k"],run:()=>e().move(-1)});let t=()=>e().showTab("errors"),o=null,r=()=>{let{errors:i}=n.history;i!==o&&i===j(n)&&t(),o=i};n.on("history",r),n.onKernel("errors",t),n.settled().then(r)},mount:(n,e)=>Cn.set(e,new Ct(n,e))},Ct=class{constructor(e,t){this.host=e;this.app=t;this.update=be(t,e,()=>this.load()),this.list=new Y(t,"Changes",this.update,o=>{se(t,o),o.nodes?.length&&t.select({node:o.nodes[0]})}),e.classList.add("changes"),w(e,this.head,this.list.element),t.on("history",this.update),t.on("frame",()=>{this.listedBase=null,this.update()})}host;app;tab="rewrites";listedBase=null;wantedMove=0;wantsOverlay=!1;head=h("div");list;update;move(e){this.wantedMove+=e,this.update()}showTab(e){[this.tab,this.wantsOverlay]=[e,e==="errors"],this.update()}async load(){let{app:e}=this,{steps:t,index:o,errors:r,branches:i}=e.history,s=t[o],l=this.listedBase??e.base,a=l===o||l===o-1?null:l,d=typeof a=="object"&&a?a.graph:t[a??Math.max(o-1,0)].graph,[c,p,u]=await Promise.all([e.ask("step_facts",{step:o}),e.live&&i.length>1?e.ask("branch_steps"):[],Pt(e)]),f=[["rewrites",a===null&&c.rewrites>0&&`${S(c.rewrites)} rewrite${c.rewrites>1?"s":""}`],["differences",d!==s.graph&&"diff"],["declined",a===null&&c.declined>0&&`${S(c.declined)} declined`],["errors",r===s.graph&&"errors"]].filter(T=>!!T[1]),g=(f.find(([T])=>T===this.tab)??f[0])?.[0],b={rewrites:["rewrite_list",{step:o}],differences:["difference_list",{before:d,after:s.graph}],declined:["declined_list",{step:o}],errors:["jump_list",{}]},x=g==="differences"?"No difference.":"",v=g&&await this.list.load(...b[g],x);this.list.element.hidden=!g,g==="errors"&&this.wantsOverlay&&(this.wantsOverlay=!1,e.emit("kernel overlay",await e.ask("error_overlay")));let y=d===s.graph?"no change":g==="differences"&&v?.summary,k=a!==null&&y&&h("p",{},xe(y));_(this.host,()=>w(this.head,h("h3",{},s.name,h("small",{},[`step ${o}`,Ne(s.seconds)].filter(Boolean).join(" \xB7 "))),a===null&&this.about(c),(t.length>1||p.length>0)&&this.chooser(a,p),k,L("The next pass matches",[u.length>0&&new Y(e,"Matches").show(u).element]),f.length>1?ve(f,g,T=>this.showTab(T)):g==="declined"&&h("h4",{},f[0][1]),g==="errors"&&h("p.muted",{},v?.summary))),this.wantedMove&&g&&this.list.move(this.wantedMove),this.wantedMove=0}about({doc:e,at_fault:t}){let{app:o}=this,{steps:r,index:i}=o.history,{summary:s,idle:l,options:a,note:d,verdict:c,reason:p}=r[i],u=()=>t&&se(o,t);return[h("p",{},l?s:xe(s)),e&&h("p.muted",{},e),!i&&r.length===1&&h("p.muted",{},"Step to a pass to see what it changes, and why."),a&&h("p",{},a),d&&h("p",{},d),c&&i>0&&h(c==="different"?"p.problem":"p.muted",{},h(`b.${c}`,{},`${Oe[c]} ${c} `),`${p??""} `,t&&h("button.link",{onclick:u},"Show the rewrite"))]}chooser(e,t){let{app:o}=this,{steps:r,index:i}=o.history,l=[null,...[...r.keys()].filter(p=>p!==i&&p!==i-1),...t],a=p=>typeof p=="number"?`step ${p}: ${r[p].name}`:p?.label??(i?"the step before":"nothing"),c=h("select",{"aria-label":"Compare with","data-key":"base",onchange:()=>{let p=l[c.selectedIndex];if(o.live)return o.compare(p);this.listedBase=p,this.update()}},l.map(p=>h("option",{selected:a(p)===a(e)},a(p))));return h("label.against",{},h("span.muted",{},"Compare with"),c)}};te.push(async(n,e)=>{let o=(await n.ask("node_events",{node:e}).catch(()=>[])).flatMap(({step:r,verb:i,row:s})=>{let l=n.history.steps[r]?.name,a=()=>n.goto(r).then(()=>n.reveal({node:e})),d=`${i==="added"?"made":i} by ${l}`,c=s&&yt({...s,name:void 0,code:void 0});return l?h("div.event",{},h("button.link",{onclick:a},d),c&&h("div.row",{},c)):[]});return h("div",{},L("History",o))});var Rn=`.explorer .shapes {
  & .filters select {
    padding: 0 2px;
  }
  & .conflicts {
    width: 100%;
    margin-top: 4px;
    border-color: var(--problem);
    color: var(--problem);
    &[aria-pressed="true"] {
      background: color-mix(in srgb, var(--problem) 10%, var(--paper));
    }
  }
  & form label {
    display: block;
    margin: 6px 0;
  }
  & form .buttons {
    position: sticky;
    bottom: -8px;
    padding: 4px 0;
    margin: 0;
    background: var(--paper);
  }
  & .dims button {
    overflow-wrap: anywhere;
    &[aria-pressed="true"] {
      border-color: var(--lit);
      background: color-mix(in srgb, var(--lit) 22%, var(--paper));
    }
  }
  & .chain {
    padding-left: 6px;
    margin: 8px 0 0 4px;
    border-left: 2px solid color-mix(in srgb, var(--lit) 55%, var(--paper));
    & .row {
      position: relative;
    }
    & .key {
      & small {
        color: var(--ink);
      }
      &::before {
        position: absolute;
        top: 7px;
        left: -11px;
        width: 8px;
        height: 8px;
        border-radius: 50%;
        background: var(--lit);
        content: "";
      }
    }
    & summary {
      margin: 2px 6px;
      font-size: 11px;
      font-weight: 400;
      letter-spacing: 0;
      text-transform: none;
    }
  }
}
`;var In=200;async function fr(n,e,t){let[o,r]=[[],new Set],i=[t];for(let s=i.pop();s;s=i.pop())if(!Array.isArray(s))o.push(s);else if(!r.has(String(s))){r.add(String(s));let[l,a,d]=s,c={graph:e,value:l,axis:a,element:d},[p,u,m,f]=await n.ask("shape_link",c);i.push({value:l,node:p,text:u,is_key:m},...f.reverse())}return o}function Nn(n,e,t,o){return n.live?n.ask("why_shape",{graph:e,value:t,axis:o}):fr(n,e,[t,o,null])}function _n(n,e,t){let o=e.flatMap(({node:r})=>r??[]);Le(n,{nodes:o,values:e.map(({value:r})=>r),dim:!0,label:t})}function Hn(n,e){let t=({node:a,value:d,text:c,is_key:p})=>{let u=()=>n.reveal(a===null?{value:d}:{node:a}),[,m="",f="",g=c]=c.match(/^([^']*) '(.*?)': ((?:axis|element|the) .*)$/s)??[];return h(p?"button.row.key":"button.row",{onclick:u,title:c},m&&h("div",{},h("b",{},m),Q(f)),h("small",{},g))},o=[],r=[];for(let a of e){if(!a.is_key&&a!==e.at(-1)){r.push(a);continue}let d=r,c=h("details",{},h("summary",{},`passed on through ${S(d.length)} tensors`));c.addEventListener("toggle",()=>c.append(...d.map(t)),{once:!0}),o.push(...d.length<3?d.map(t):[c],t(a)),r=[]}let[i,s]=[o.slice(0,In),o.slice(In)],l=s.length>0&&h("details",{},h("summary",{},`${S(s.length)} more`),s);return h("div.chain",{},i,l)}var gr=["","new","refined","changed","same","unknown","conflict"],zn=new WeakMap,Bn={title:"Shapes",side:"right",css:Rn,mount:(n,e)=>zn.set(e,new Ot(n,e))},Ot=class{constructor(e,t){this.host=e;this.app=t;this.update=be(t,e,()=>this.load()),this.list=new Y(t,"Shapes",this.update,o=>this.choose(o)),this.status=h("select",{"aria-label":"Status",onchange:this.update},gr.map(o=>h("option",{value:o},o||"all"))),this.list.bar.append(this.status),e.classList.add("shapes"),w(e,this.head,this.list.element,this.why,this.form),t.on("frame",()=>this.showTab(this.tab)),t.on("select",()=>{this.value=this.axis=void 0,this.tab==="why"&&this.update()})}host;app;tab="conflicts";summary;value;axis;explained="";formFor;head=h("div");why=h("div");form=h("form");status;list;update;showTab(e){[this.tab,this.explained]=[e,""],this.update()}choose(e){let[t]=e.values??[];se(this.app,e),t!==void 0?this.app.select({value:t}):e.nodes?.length&&this.app.select({node:e.nodes[0]})}async load(){let{app:e,list:t}=this,o=j(e);this.summary?.[0]!==o&&(this.summary=[o,await e.ask("shape_summary",{graph:o})]);let r=this.summary[1],i=this.tab==="conflicts"&&!r?.conflicts?"origins":this.tab;r&&(i==="conflicts"&&await t.load("conflict_list",{graph:o},""),i==="origins"&&await t.load("origin_list",{graph:o},"Every size is a number."),i==="types"&&await t.load("type_list",{graph:o},"No values.",this.status.value),i==="why"&&await this.explain(o),i==="inputs"&&this.formFor!==o&&this.drawForm(o,r)),t.element.hidden=!r||i==="why"||i==="inputs",this.status.hidden=i!=="types",this.why.hidden=!r||i!=="why",this.form.hidden=!r||i!=="inputs";let s=h("p.muted",{},"Shapes had not been inferred at this step when the page was made.");_(this.host,()=>w(this.head,r?this.heading(r,i):s))}heading({is_aside:e,resolved:[t,o],conflicts:r},i){let{app:s}=this,l=o?Math.floor(1e3*t/o)/10:100,a="Tensors whose every dim is a number or an expression of the inputs' symbols",d=()=>s.command("what_if",{inputs:{}}),c=[["origins"],["types"],["why"],["inputs",s.live?"what if":"inputs"]];return[h("h3",{title:a},`${l}% resolved`,h("small",{},`${S(t)} of ${R(o,"tensor")}`)),e&&h("p.muted",{},"The graph still shows stored shapes. ",h("button.link",{onclick:d},"Infer as a step")),r>0&&h("button.conflicts",{onclick:()=>this.showTab("conflicts"),"aria-pressed":i==="conflicts","data-key":"conflicts"},R(r,"conflict")),ve(c,i,p=>this.showTab(p))]}async explain(e){let{app:t}=this,{selection:o}=t,r=o&&"node"in o&&await t.ask("node_details",{graph:e,...o}),i=r?r.outputs.length?r.outputs:r.inputs:[],s=this.value??(o&&"value"in o?o.value:i[0]?.value),l=s!==void 0&&await t.ask("value_dims",{graph:e,value:s});if(!l)return this.explained="",w(this.why,h("p.muted",{},"Select a node or an edge, to see where each of its sizes comes from."));let{name:a,dims:d}=l,c=this.axis!==void 0&&this.axis<(d?.length??0)?this.axis:l.axis,p=JSON.stringify([e,s,c]);if(p===this.explained)return;let u=d?.length===0?[]:await Nn(t,e,s,c);this.explained=p;let m=d?c===null?"It is a scalar":`Axis ${c} is ${d[c]}`:"The rank is unknown";u.length&&_n(t,u,m);let f=(x,v)=>{[this.value,this.axis]=[x,v],this.update()},g=h("select.filter",{"aria-label":"Output","data-key":"output",onchange:()=>f(i[g.selectedIndex].value)},i.map(x=>h("option",{selected:x.value===s},x.name))),b=(d??[]).map((x,v)=>h("button",{onclick:()=>f(s,v),"aria-pressed":v===c,title:`axis ${v}`,"data-key":`axis ${v}`},x));_(this.why,()=>w(this.why,i.length>1?g:h("p",{},Q(a)),b.length?h("div.buttons.dims",{role:"group","aria-label":"Dims"},b):h("p",{},m),Hn(t,u)))}drawForm(e,{inputs:t}){let{app:o}=this;this.formFor=e;let r=t.map(({name:s,declared:l,now:a})=>h("input.filter",{value:a,placeholder:l||"unknown rank",readOnly:!o.live,spellcheck:!1,"aria-label":`Shape of ${s}`,"data-key":s}));this.form.onsubmit=s=>{s.preventDefault();let l=t.flatMap(({name:a,now:d},c)=>r[c].value===d?[]:[[a,r[c].value]]);l.length&&o.command("what_if",{inputs:Object.fromEntries(l)})};let i="Sizes, names, ranges such as 1..8, or ?. A size given to a name holds for every input. Empty goes back to the file's.";_(this.form,()=>w(this.form,t.map(({name:s},l)=>h("label",{},Q(s),r[l])),!t.length&&h("p.muted",{},"The model has no inputs."),o.live&&t.length>0&&[h("div.buttons",{},h("button.primary",{"data-key":"apply"},"Infer with these shapes")),h("small",{},i)]))}};function Dn(n){return h("p",{},h("button.link",{onclick:()=>{n.emit("panel","Shapes"),zn.get(n)?.showTab("why")}},"Why this shape? \u203A"))}te.unshift(Dn);Re.unshift(Dn);var Fn=`.explorer .heatmap {
  margin: 6px 0;
  font-variant-numeric: tabular-nums;
  & .axes {
    display: grid;
    grid-template-columns: 1fr 1fr;
    gap: 2px 8px;
    margin-bottom: 4px;
    color: var(--muted);
    font-size: 11px;
  }
  & label {
    display: flex;
    gap: 4px;
    align-items: center;
    min-width: 0;
    white-space: nowrap;
    &.wide {
      grid-column: 1 / 3;
    }
  }
  & select {
    flex: 1;
    min-width: 0;
    padding: 0 2px;
    color: var(--ink);
  }
  & output {
    min-width: 3ch;
    color: var(--ink);
    text-align: right;
  }
  & .plane {
    position: relative;
    display: grid;
    align-items: center;
    box-shadow: 0 0 0 1px var(--line);
    font-size: 10px;
    text-align: center;
    cursor: crosshair;
    & canvas {
      position: absolute;
      width: 100%;
      height: 100%;
      image-rendering: pixelated;
    }
    & span {
      position: relative;
      overflow: hidden;
      text-overflow: ellipsis;
      white-space: nowrap;
    }
    & i {
      position: absolute;
      outline: 1px solid var(--ink);
    }
  }
  & .scale {
    display: flex;
    gap: 5px;
    align-items: center;
    white-space: nowrap;
  }
  & .scale {
    & :is(i, b) {
      width: 8px;
      height: 6px;
      border-radius: 3px;
    }
    & i {
      flex: 1;
    }
  }
  & .readout {
    position: absolute;
    inset: 0 0 auto;
    background: var(--paper);
    color: var(--ink);
  }
  & .under {
    position: relative;
    min-height: 16px;
    margin-top: 3px;
  }
}
.explorer input[type="range"] {
  flex: 1;
  min-width: 0;
  height: 14px;
  padding: 0;
  margin: 0;
  accent-color: var(--accent);
}
`;function jn({title:n,marks:e,count:t,current:o,format:r,pick:i}){let s=Math.max(0,...e.map(({range:g})=>g?.[1]??0)),l=g=>16*g/Math.max(t-1,1),a=g=>16-15*g/(s||1),d=e.map(({inference:g,range:b},x)=>b?`${e[x-1]?.range?"L":"M"}${l(g)} ${a(b[0])}V${a(b[1])}`:""),c=e.map(({inference:g,flagged:b})=>b?`M${l(g)} 14V16`:""),p=[d.join(""),c.join(""),`M${l(o)} 0V16`].map(Se);for(let g of p)g.setAttribute("preserveAspectRatio","none");let u=({clientX:g})=>{let{left:b,width:x}=f.getBoundingClientRect();i(Math.round((g-b)/x*(t-1)))},m=`${n} over ${t} inferences, up to ${r(s)}`,f=h("div",{onclick:u,role:"img","aria-label":m},p);return h("figure.plot",{},h("small",{},h("span",{},n),`max ${r(s)}`),f)}var Vn=`.explorer .state {
  & .buttons {
    margin-top: 0;
    &:empty {
      display: none;
    }
    & button {
      flex: auto;
    }
  }
  & .timeline {
    display: flex;
    gap: 6px;
    align-items: center;
    margin: 6px 0;
    font-variant-numeric: tabular-nums;
    white-space: nowrap;
    & output {
      text-align: right;
    }
  }
  & .variables {
    position: relative;
    display: grid;
    grid-template-columns: 14px minmax(40px, 1fr) auto auto;
    max-height: 108px;
    margin: 4px 0 8px;
    overflow: hidden auto;
    border: 1px solid var(--line);
    border-radius: 5px;
    font-size: 11px;
    & > * {
      grid-column: 1 / -1;
    }
    & button {
      display: grid;
      grid-template-columns: subgrid;
      align-items: center;
      padding: 2px 4px;
      border: 0;
      border-radius: 0;
      white-space: nowrap;
    }
    & i {
      font-size: 8px;
      font-style: normal;
      text-align: left;
    }
    & i.bad {
      color: var(--problem);
      font-size: 11px;
      font-weight: 700;
    }
    & :is(.held, small) {
      padding-left: 7px;
      text-align: right;
    }
  }
  & .plots {
    display: grid;
    grid-template-columns: 1fr 1fr;
    gap: 12px;
    margin-bottom: 8px;
  }
}
.explorer .plot {
  margin: 0;
  & small {
    display: flex;
    justify-content: space-between;
  }
  & span {
    color: var(--ink);
  }
  & div {
    position: relative;
    height: 36px;
    border-bottom: 1px solid var(--line);
    background: var(--frame);
    cursor: pointer;
  }
  & svg {
    position: absolute;
    width: 100%;
    height: 100%;
    overflow: visible;
    color: var(--accent);
    &:nth-child(2) {
      color: var(--problem);
    }
    &:nth-child(3) {
      color: var(--muted);
      stroke-dasharray: 1 3;
    }
  }
  & path {
    vector-effect: non-scaling-stroke;
  }
}
`;var vr=4;async function Gn(n,e,...t){let o=[];for(let r of t){if(!r)return"This page has no values for it.";o.push({whole:await n.ask("whole_array",{number:r[0]}),shape:r[1]})}return et(o[0],e,o[1])}async function Kn(n,e,t){if(n.live)return n.ask("state_slice",{...e,view:t});let{name:o,inference:r,side:i}=e,s=await n.ask("state_arrays",{inference:r});return Gn(n,t,...(i==="difference"?["written","read"]:[i]).map(a=>s[o]?.[a]))}function Wn(n,e,t){let o={graph:j(n),value:e},r=h("div.capture"),i,s=async a=>n.live?n.ask("captured_slice",{...o,view:a}):Gn(n,a,await n.ask("captured_array",o)),l=ie(n,async()=>{let a=await n.ask("captured",o).catch(()=>null);if(!a)return;let d=()=>n.command("run_inference",{watch:[a.name]}).then(l),p=n.live&&h("button.link",{onclick:d,title:"Runs one inference, on the last inputs or on generated ones"},"Run and capture");if(a.inference===void 0)return w(r,L(t,[p]));i&&i.refresh(),i??=ye(n,s);let u=B([["inference",String(a.inference)],["type",a.type],["values",a.statistics]]);w(r,L(t,[u,i,p]))});return r.addEventListener("runner",l),l(),r}function qn(n){n.onKernel("runner",()=>{for(let e of n.root.querySelectorAll(".capture"))e.dispatchEvent(new Event("runner"))})}Re.push((n,e)=>Wn(n,e,"At run time"));te.push(async(n,e)=>{let o=(await n.ask("node_details",{graph:j(n),node:e}))?.outputs.slice(0,vr)??[],r=i=>o.length>1?`Output ${i} at run time`:"At run time";return h("div",{},o.map(({value:i,port:s})=>Wn(n,i,r(s))))});var yr=[["now"],["read"],["written"],["difference"]],wr=new Intl.Collator("en",{numeric:!0}),kr=6,Un=300,Zn={title:"State",side:"right",css:Fn+Vn,setup:qn,mount:(n,e)=>new Rt(n,e)},Rt=class{constructor(e,t){this.host=e;this.app=t;let{buttons:o,flags:r,list:i,sides:s,map:l,detail:a,watched:d}=this.parts;w(e,o,this.timeline,r,this.filter,i,s,l,a,d),e.classList.add("state"),this.timeline.hidden=this.filter.hidden=s.hidden=i.hidden=!0,wt(i),this.update=be(t,e,()=>this.load());let c=()=>{this.hasSeries=!1,this.update()};t.on("history",c),t.on("select",()=>this.followSelection()),t.onKernel("runner",p=>{for(let u of this.inference===null?i.querySelectorAll("[data-key]"):[])w(u.children[2],p[u.dataset.key]);c()})}host;app;variables=[];listedFor=null;moment;series=[];hasSeries=!1;stops=null;inference=null;side="now";name;map;update;parts={buttons:h("div.buttons"),place:h("output"),flags:h("div"),list:h("div.variables",{role:"listbox","aria-label":"Variables"}),sides:h("div"),map:h("div"),detail:h("div"),watched:h("div")};slider=h("input",{type:"range","aria-label":"Inference",oninput:()=>this.pick(this.stops?.[this.slider.valueAsNumber]??this.slider.valueAsNumber)});timeline=h("label.timeline",{},this.slider,this.parts.place);filter=h("input.filter",{type:"search","aria-label":"Filter variables",oninput:()=>this.drawList()});async load(){let{app:e}=this,t=j(e);e.live?e.ask("variable_values").catch(()=>{}):this.stops??=await e.ask("state_stops");let o=e.ask("state_moment",{inference:this.inference});if(t!==this.listedFor){let r=await e.ask("state_variables",{graph:t});this.variables=r.sort((i,s)=>wr.compare(i.name,s.name)),this.listedFor=t,this.chosen||(this.name=(this.selected??this.variables[0])?.name)}if(this.moment=await o,Object.setPrototypeOf(this.moment.variables,null),(this.inference??0)>=this.moment.count&&(this.inference=null),!this.hasSeries){this.hasSeries=!0;let r=this.chosen&&this.moment.count>1;this.series=r?await e.ask("state_series",{name:this.name}).catch(()=>[]):[]}_(this.host,()=>this.draw())}get chosen(){return this.variables.find(({name:e})=>e===this.name)}get selected(){let{selection:e}=this.app,t=e&&"node"in e&&e.node;return this.variables.find(({nodes:o})=>o.some(([r])=>r===t))}get shownInference(){return this.inference??this.moment.count-1}get shownSide(){return this.moment.count?this.side==="now"&&this.inference!==null?"written":this.side:"now"}followSelection(){let{selected:e}=this;e&&e.name!==this.name&&this.choose(e.name)}choose(e){if(!this.moment)return;[this.name,this.hasSeries]=[e,!1],this.drawList();let{list:t}=this.parts;Ce(t,t.querySelector('[aria-selected="true"]')),this.update()}pick(e){let t=this.stops?.find(o=>o>=e)??e;this.inference=t>=this.moment.count-1?null:Math.max(t,0),this.update()}draw(){let{app:e,parts:t,moment:o,slider:r,stops:i,shownInference:s}=this,l=(u,m,f,g,b={})=>h("button",{title:m,"aria-disabled":!f,"data-key":g,onclick:()=>{f&&(this.inference=null,e.command(g,b))}},u),a=this.inference!==null||Object.keys(o.variables).length>0,d=`Take back inference ${s}${this.inference===null?"":" and those after it"}`;w(t.buttons,e.live&&[l("Run once","One more inference, on the last inputs or generated ones",!0,"run_inference"),l("Rewind",d,o.count>0,"rewind_state",{inference:s}),l("Reset","Empty every variable",a,"reset_state")]),this.timeline.hidden=!o.count,this.timeline.title=`${K((o.seconds??0)*1e3,3)} ms on ${o.runtime}`,r.max=String((i?.length??o.count)-1),r.value=String(i?.indexOf(s)??s),r.ariaValueText=`inference ${s}`,t.place.value=`inference ${S(s)}`,t.place.style.minWidth=`${8+S(o.count).length}ch`,w(t.flags,this.firstNonfinite(),!this.variables.length&&h("p.muted",{},"This graph has no variables.")),this.drawList(),this.drawMap(),w(t.detail,this.chosen&&this.detail(this.chosen));let c=async u=>{e.show({value:await e.ask("value_named",{graph:j(e),name:u})}),e.emit("panel","Node")},p=o.watched.map(u=>h("button.link",{onclick:()=>e.busy(c(u))},u));w(t.watched,L("Watched",p))}firstNonfinite(){let e=Object.entries(this.moment.first_nonfinite).sort((i,s)=>i[1]-s[1]);if(!e.length)return null;let[t,o]=e[0];return h("p.problem",{},"NaN or infinity first appears in ",h("button.link",{onclick:()=>{this.side="written",this.pick(o),this.choose(t)},"data-key":"nonfinite"},`${t}, inference ${S(o)}`),e.length>1&&`It reaches ${R(e.length-1,"more variable")}.`)}drawList(){let{variables:e,filter:t,moment:o,parts:r}=this,i=Object.values(o.variables).reduce((p,u)=>p+(u?.bytes??0),0);t.hidden=e.length<=kr,t.placeholder=`Filter ${R(e.length,"variable")}${i?`, ${z(i,"B")}`:""}`;let s=t.value.trim().toLowerCase(),l=e.filter(({name:p})=>p.toLowerCase().includes(s)),a=l.find(({name:p})=>p===this.name)??l[0],d=l.slice(0,Un).map(({name:p,declared:u,inferred:m,problems:f})=>{let g=o.variables[p],[b,x,v]=g?.nonfinite||f.length?["bad","!",f[0]??"holds NaN or infinity"]:g?.changed?["changed","\u25CF","changed"]:["muted",g?"\u25CB":"",g?"unchanged":"empty"];return h("button",{role:"option","aria-selected":p===this.name,tabIndex:p===a.name?0:-1,title:`${p}: ${v}
declared ${u}${m?`
inferred ${m}`:""}`,"data-key":p,onclick:()=>this.choose(p)},h(`i.${b}`,{},x),Q(p),h("span.held",{},g?.type??"empty"),h("small",{},g&&z(g.bytes,"B")))});r.list.hidden=!e.length;let c=l.length>Un&&h("small",{},"Filter to see the rest.");_(r.list,()=>w(r.list,d,c))}drawMap(){let{app:e,parts:t,chosen:o}=this;if(t.sides.hidden=!o||!this.moment.count,t.map.hidden=!o,!o)return;let r=i=>{this.side=i,i==="now"&&(this.inference=null),this.update()};w(t.sides,ve(yr,this.shownSide,r)),this.map?.refresh(),this.map??=ye(e,i=>{let s=this.shownSide,l=s==="now"?null:this.shownInference;return Kn(e,{name:this.name,inference:l,side:s},i)}),this.map.isConnected||t.map.append(this.map)}detail({name:e,declared:t,inferred:o,nodes:r,problems:i}){let{app:s,moment:l,series:a}=this,d=l.variables[e],c=(m,f,g)=>jn({title:m,marks:a.map(b=>({...b,range:b[f],flagged:b.nonfinite})),count:l.count,current:this.shownInference,format:g,pick:b=>this.pick(b)}),p=Object.hasOwn(l.first_nonfinite,e)&&l.first_nonfinite[e],u=r.map(([m,f])=>h("button.link",{onclick:()=>s.show({node:m}),"data-key":`node ${m}`},f));return[a.length>1&&h("div.plots",{},c("size","bytes",m=>z(m,"B")),c("norm","norm",m=>K(m,3))),...i.map(m=>h("p.problem",{},m)),B([["declared",t],["inferred",o??h("span.muted",{},"not at this step")],[this.inference===null?"now":"written",d?.type??"empty"],["values",d?.statistics],["not finite",p!==!1&&`first at inference ${S(p)}`],["id",e],["nodes",u]])]}};var nt=[Ln,wn,On,Bn,Zn];var Mr=/(-?)(?:(name|op|category|dtype|shape|attr):)?(?:"([^"]*)"?|(\S+))/g,It="[^\\t]*";function Jn(n){let e=new Map;for(let{entries:t,gone:o}of n){for(let r of t)e.set(r[0][0],r);for(let r of o)e.delete(r)}return e}function Sr(n,e){let t=n??(e.includes("=")?"attr":""),o=t==="shape"||t==="attr"?e.replace(/[[\]() ]/g,""):e;t==="shape"&&(o=o.replace(/×|(?<=[\d*?])x|x(?=[\d*?])/g,","));let r=o.split(/\*+/).map(i=>i.replace(/[^\w\s]/g,s=>s<"\x7F"?`\\${s}`:s)).join(It);return t?new RegExp(t==="name"?`	name:${It}${r}`:`	${t}:${r}	`):new RegExp(`	(name|op):${It}${r}|	is:${r}	`)}function Yn(n,e){let t=[...n.values()];for(let[,o,r,i,s]of e.toLowerCase().matchAll(Mr)){let l=Sr(r,i??s);t=t.filter(([,a])=>l.test(a)!==!!o)}return{nodes:t.map(([o])=>o[0]),listed:t.slice(0,1e3).map(([o])=>o)}}function Xn(n,{node:e,way:t,depth:o}){let r=new Map([...n].map(([s,l])=>[s,t==="producers"?l[2]:[]]));if(t==="consumers")for(let[s,l]of n)for(let a of l[2])r.get(a)?.push(s);let i=new Map([[e,0]]);for(let[s,l]of i)for(let a of l===o?[]:r.get(s)??[])i.has(a)||i.set(a,l+1);return[...i.keys()]}var ot=class n{constructor(e){this.lines=e;({history:this.history,requests:this.requests}=JSON.parse(e[0]))}lines;live=!1;history;requests;indexed;static async unpack(e){let t=He(e).stream().pipeThrough(new DecompressionStream("gzip"));return new n((await new Response(t).text()).split(`
`))}async ask(e,t){if(e==="scenes"){let{before:r,after:i}=t,s=l=>[l,this.find("scene",{before:r,after:i,key:l})??null];return Object.fromEntries(t.keys.map(s))}if(e==="search")return Yn(this.index(t),t.query);if(e==="trace")return Xn(this.index(t),t);let o=this.find(e,t);if(o===void 0)throw new Error("This page does not include that. Open the model in a notebook.");return o}index({graph:e}){if(this.indexed?.[0]!==e){let t=this.upTo(e).map(o=>this.find("index_changes",{of:o}));this.indexed=[e,Jn(t)]}return this.indexed?.[1]}upTo(e){let t=[...new Set(this.history.steps.map(o=>o.graph))];return t.slice(0,t.indexOf(e)+1)}find(e,t){let o=this.upTo(t.graph).reverse();for(let r of"graph"in t?o.map(i=>({...t,graph:i})):[t]){let i=Object.keys(r).sort(),s=this.requests[e+JSON.stringify(i.map(l=>r[l]))];if(s!==void 0)return JSON.parse(this.lines[s+1])}return e.endsWith("_details")?null:void 0}select(){}listen(){}};var Tr=40,Er=[["attention","in a name or an op"],["op:Conv*","* is any text"],["dtype:f16","element type"],["shape:1x3x*","a shape, or one dim"],["group=2","an attribute"],["dynamic","also constant, problem"],["-op:Add","leave out"]];function Qn(n){let e=h("input.search",{type:"search",placeholder:"Search  /","aria-label":"Search",spellcheck:!1}),t=h("div.results",{hidden:!0,role:"region","aria-label":"Search results",tabIndex:-1}),o={nodes:[],listed:[]},r=null,i=-1,s=!1;function l(c){i=o.nodes.indexOf(c),n.show({node:c});for(let p of t.querySelectorAll("[data-node]"))p.ariaCurrent=String(p.dataset.node===String(c)),p.ariaCurrent==="true"&&p.scrollIntoView({block:"nearest"})}function a(c,p){let u=new Map;for(let f of c)u.has(f[3][p])||u.set(f[3][p],[]),u.get(f[3][p])?.push(f);let m=([f,g,...[b,x]])=>h("button",{"data-node":f,onclick:()=>l(f)},g,h("small",{},[...x.slice(p),b].join("/")));return[...u].flatMap(([f,g])=>{if(f===void 0||g.length===1)return g.map(m);let b=p+1;for(;g.every(y=>y[3][b]!==void 0&&y[3][b]===g[0][3][b]);)b++;let x=h("summary",{},g[0][3].slice(p,b).join("/"),h("small",{},S(g.length))),v=o.listed.length<=Tr||g.length===o.listed.length;return[h("details",{open:v},x,a(g,b))]})}async function d(){if(!s){s=!0;for(let c="";c!==`${n.after} ${e.value}`;){c=`${n.after} ${e.value}`;let p=e.value.trim();[o,i]=[p&&await n.busy(n.ask("search",{graph:n.after,query:p}))||{nodes:[],listed:[]},-1];let{nodes:m,listed:f}=o,g=p?{nodes:m,label:`${p}: ${R(m.length,"node")}`}:null;(g||n.lit===r)&&(r=g,n.light(r));let b=f.length<m.length?`The first ${S(f.length)} of `:"",x=h("p.muted",{},`${b}${R(m.length,"node")}`,m.length>0&&" \xB7 Enter goes to the next");w(t,p&&x,m.length?a(f,0):B(Er))}s=!1}}return e.oninput=d,e.onfocus=()=>{t.hidden=!1,t.children.length||d()},e.onkeydown=c=>{c.key!=="Enter"||!o.nodes.length||(c.preventDefault(),l(o.nodes.at((c.shiftKey?Math.max(i,0)-1:i+1)%o.nodes.length)))},n.root.addEventListener("focusin",({target:c})=>{c!==e&&!t.contains(c)&&(t.hidden=!0)}),n.on("search",c=>{e.value=c,e.focus(),d()}),n.on("frame",()=>r&&d()),n.on("look",()=>{!r||n.lit===r||([r,e.value]=[null,""],t.replaceChildren())}),n.action({label:"Search",keys:["/"],run:()=>[e.focus(),e.select()]}),[e,t]}var Ar={left:640,right:1e3},Pr={left:"M2 3h12v10H2zM6 3v10",right:"M2 3h12v10H2zM10 3v10"};function eo(n,e,t){let o=new Map,r=t.map(p=>h("button",{role:"tab",onclick:()=>a(p)},p.title)),i=h(`aside.${e}`,{hidden:!0},t.length>1&&h("div.tabs",{role:"tablist"},r)),s=t[0],l=!1;function a(p){if(i.hidden=!p,c.ariaPressed=String(!!p),!p)return;let u=p!==s;s=p;for(let[m,f]of r.entries())f.ariaSelected=String(t[m]===p);for(let[m,f]of o)f.hidden=m!==p;if(!o.has(p)){let m=i.appendChild(h("div.panel",{role:"tabpanel","aria-label":p.title}));o.set(p,m),p.mount(m,n)}u&&n.emit("panel",p.title)}let c=J(n,e==="left"?"Pass list":"Side panel",[e==="left"?"[":"]"],Pr[e],()=>{l=!0,a(i.hidden?s:null)});if(n.on("panel",p=>{let u=t.find(m=>m.title===p);u&&(l=!0,a(u))}),n.on("select",p=>{p&&e==="right"&&!l&&n.emit("panel",s.title)}),n.on("width",p=>{l||a(p>=Ar[e]?s:null)}),e==="right"){let p=t.map((u,m)=>String(m+1));n.action({label:"Show a tab",keys:p,run:u=>n.emit("panel",t[p.indexOf(u)].title)})}return[i,c]}var rt=class{constructor(e){this.model=e}model;live=!0;name=Math.random().toString(36).slice(2);sent=0;waiting=new Map;get history(){return JSON.parse(this.model.get("_history"))}ask(e,{data:t,...o},r=!1){if(e==="opening"){let s=JSON.parse(this.model.get("_opening"));if(s.before===o.before&&s.after===o.after)return Promise.resolve(s.scenes)}let i=`${this.name}${this.sent++}`;return new Promise((s,l)=>{this.waiting.set(i,{resolve:s,reject:l}),this.model.send({id:i,method:e,params:o,command:r},void 0,t?[t]:[])})}select(e){this.model.set("_target",e),this.model.save_changes()}listen(e){this.model.on("change:_history",()=>e("history",this.history));for(let t of["target","overlay","lit"]){let o=()=>e(t,this.model.get(`_${t}`)??null);this.model.on(`change:_${t}`,o),this.model.get(`_${t}`)&&o()}this.model.on("msg:custom",(t,[o])=>{let r=()=>JSON.parse(new TextDecoder().decode(o));if(t.event)return e(t.event,r());let i=this.waiting.get(t.id??"");i&&(this.waiting.delete(t.id??""),t.history&&e("history",JSON.parse(t.history)),t.error===void 0?i.resolve(r()):i.reject(new Error(t.error)))})}};var to={ArrowUp:[0,-1],ArrowDown:[0,1],ArrowLeft:[-1,0],ArrowRight:[1,0]},it=4e3,no=80;function oo(n,e){let{viewport:t}=e;function o(a){let{box:d}=a;n.select(d.item===void 0?null:de(d.item)),e.cursor=d.group??null,e.bringIntoView(a)}function r(a,d){let{root:c}=e,p=e.selectedBox();if(!c)return;let[u,m]=p?p.inner?[p.x+p.w/2,p.y]:N(p):N(t.area),f={x:u-it,y:m-it,w:2*it,h:2*it},g=v=>{let[y,k]=[N(v)[0]-u,N(v)[1]-m],T=y*a+k*d;return T>(a?v.w:v.h)/2?T+2.5*Math.abs(y*d+k*a):Number.POSITIVE_INFINITY},b=ge(c,f,[u,m]).filter(({box:v})=>D(n.mode,v.sides)),x=p?b.filter(v=>Number.isFinite(g(v))).sort((v,y)=>g(v)-g(y)):b;x.length&&o(x[0])}function i(){let a=e.selectedBox(),d=a&&e.root&&re(e.root,p=>!!p.inner&&G(p,a)),c=a?.inner?a.box.group:d?.at(-1)?.box.group;c&&(e.cursor=c,e.toggle(c))}let s=a=>to[a.replace("Shift+","")],l=Object.keys(to);n.action({label:"Select the next box that way",keys:l,run:a=>r(...s(a))}),n.action({label:"Pan",keys:l.map(a=>`Shift+${a}`),run:a=>t.pan(-s(a)[0]*no,-s(a)[1]*no)}),n.action({label:"Open or close the group",keys:["Enter"],run(){let a=e.selectedBox()?.box.group;a&&e.toggle(a)}}),n.action({label:"Close the group around",keys:["Backspace"],run:i})}var ro=130,io=64,$r=36;function so(n){let{viewport:e}=n,t=h("canvas"),o=h("div"),r=h("div.minimap",{hidden:!0,"aria-hidden":!0},t,o),i=[],s=[1,1];function l(a){let[d,c]=n.sideways?[ro*1.4,io]:[io*1.4,ro],p=Math.min(d/a.w,c/a.h),[u,m]=[a.w,a.h].map(g=>Math.max($r,Math.round(g*p)));s=[u/a.w,m/a.h],Object.assign(t,{width:u*devicePixelRatio,height:m*devicePixelRatio}),Object.assign(t.style,{width:`${u}px`,height:`${m}px`});let f=t.getContext("2d");new me(f,n.look,e,1).thumbnail(a,s[0]*devicePixelRatio,s[1]*devicePixelRatio)}return n.afterPaint.push(()=>{let{root:a,look:d}=n,{area:c}=e,p=24/e.zoom,u=!a||c.x<p&&c.y<p&&c.x+c.w>a.w-p&&c.y+c.h>a.h-p;if(r.hidden!==u&&(r.hidden=u),u)return;let m=[a,d.colours,d.mode,d.light,d.heat];m.some((y,k)=>y!==i[k])&&l(a),i=m;let f=(y,k)=>Math.max(0,Math.min(k,y)),[g,b]=[f(c.x,a.w),f(c.y,a.h)],[x,v]=[f(c.x+c.w,a.w)-g,f(c.y+c.h,a.h)-b];o.style.cssText=`translate:${g*s[0]}px ${b*s[1]}px;width:${x*s[0]}px;height:${v*s[1]}px`}),r.onpointerdown=r.onpointermove=a=>{if(a.buttons!==1)return;r.setPointerCapture(a.pointerId);let{left:d,top:c}=t.getBoundingClientRect(),{zoom:p,width:u,height:m}=e,[f,g]=[(a.clientX-d)/s[0],(a.clientY-c)/s[1]];e.set({x:u/2-f*p,y:m/2-g*p,zoom:p})},r}var ao=4;function lo(n,e){let{viewport:t}=e,{canvas:o}=t,r=h("div.tooltip",{hidden:!0}),i=new Map,s=0,l=({offsetX:c,offsetY:p})=>e.root?We(e.root,...t.toGraph(c,p),4/t.zoom,n.mode):{around:[]};function a(c,p=0,u=0){let m=c.box?.box,f=c.net?.values??m?.values??(c.row?.value===void 0?void 0:[c.row.value]);(m!==e.hovered.box||f?.[0]!==e.hovered.values?.[0])&&(e.hovered={box:m,values:f},e.repaint()),o.style.cursor=m||f?"pointer":"";let g=Lr(c);if(r.hidden=!g.length,!g.length)return;w(r,g.map(x=>h("div",{},x)));let b=Math.max(0,Math.min(p+14,t.width-r.offsetWidth-4));r.style.translate=`${b}px ${u>t.height-90?u-r.offsetHeight-10:u+18}px`}function d({box:c,row:p,net:u}){let m=c?.box,f=p?.value??(u??m)?.values?.[0];p?.item!==void 0?n.show(de(p.item)):f!==void 0&&f>=0?m?.kind==="in"?n.show({value:f}):n.select({value:f}):m?.group?(m.item!==void 0&&n.select({node:m.item}),e.toggle(m.group)):n.select(m?.item===void 0?null:de(m.item))}return o.onpointerdown=c=>{c.button>1||(o.setPointerCapture(c.pointerId),i.set(c.pointerId,[c.clientX,c.clientY]),s=i.size>1?Number.POSITIVE_INFINITY:0,n.root.focus({preventScroll:!0}))},o.onpointermove=c=>{let p=i.get(c.pointerId);if(!p)return a(l(c),c.offsetX,c.offsetY);let[u,m]=[c.clientX-p[0],c.clientY-p[1]];if(s+=Math.hypot(u,m),s<=ao)return;i.set(c.pointerId,[c.clientX,c.clientY]),r.hidden=!0,t.pan(u/i.size,m/i.size);let f=[...i].find(([g])=>g!==c.pointerId)?.[1];if(f){let[g,b]=[f[0]-c.clientX,f[1]-c.clientY],x=Math.hypot(g,b)/(Math.hypot(g+u,b+m)||1);t.zoomBy(x,c.offsetX+g/2,c.offsetY+b/2)}},o.onpointerup=c=>{!i.delete(c.pointerId)||s>ao||c.button||(d(l(c)),a({around:[]}))},o.onpointercancel=c=>i.delete(c.pointerId),o.onpointerleave=()=>a({around:[]}),o.addEventListener("wheel",c=>{let p=c.ctrlKey||c.metaKey;if(!p&&n.live&&!n.root.matches(":focus-within"))return;c.preventDefault(),r.hidden=!0;let[u,m]=[c.deltaX,c.deltaY].map(f=>f*(c.deltaMode?30:1));p?t.zoomBy(Math.exp(-Math.max(-30,Math.min(30,m))/130),c.offsetX,c.offsetY):c.shiftKey?t.pan(-u-m,0):t.pan(-u,-m)},{passive:!1}),r}function Lr({box:n,row:e,net:t}){if(t)return[t.was===void 0?t.label:`${t.was||"?"} \u2192 ${t.label||"?"}`,t.stubs?`Also read by ${R(t.stubs,"distant box").replace("xs","xes")}`:""].filter(Boolean);if(e?.kind==="stub")return[`Go to ${e.text}`];let o=n?.box;if(!o?.group||n?.inner)return[];let r=["added","removed","changed","types refined"],i=o.changes?.flatMap((s,l)=>s?`${s} ${r[l]}`:[])??[];return[`${o.title}: ${R(o.count??0,"node")}`,i.join(", ")].filter(Boolean)}function co(n,e){let t=null,o=0,r=s=>{e.variables=s,e.repaint()},i=()=>n.ask("variable_values").then(r,()=>{});e.afterPaint.push(()=>{!e.variableEnds.length||t===n.after||(t=n.after,i())}),n.onKernel("runner",s=>{r(s),clearTimeout(o),o=setTimeout(i,150)})}var ho=["before","diff","after"];function po(n,e,...t){oo(n,e),co(n,e);let{canvas:o,halo:r}=e.viewport;return h("div.stage",{},o,r,h("div.top",{},Cr(n,e),Or(n)),h("div.bottom",{},t,Rr(n)),so(e),Ir(n),lo(n,e))}function Cr(n,e){let t=h("nav.crumbs",{"aria-label":"Place in the graph",hidden:!0}),o="";return e.afterPaint.push(()=>{if(!e.root)return;let[r,i]=N(e.selectedBox()??e.viewport.area),s=We(e.root,r,i,0,n.mode).around.map(({box:d})=>d),l=s.map(d=>d.title).join("/");if(l===o)return;o=l,t.hidden=!s.length;let a=(d,c)=>h("button",{onclick:()=>e.fit(c)},d);w(t,a("graph"),s.slice(-5).map(d=>a(d.title,d.group)))}),t}function Or(n){let e=h("div.chips"),t=(r,i)=>r&&h("button.chip",{onclick:i,"aria-label":`Dismiss: ${r}`},r,Se(le)),o=()=>{let{base:r,history:i}=n,s=typeof r=="number"?r!==i.index&&`step ${r}`:r?.label;w(e,t(n.region?.label,()=>n.isolate(null)),t(n.lit?.label,()=>n.light(null)),t(s&&`Compared with ${s}`,()=>n.compare(null)))};return n.on("look",o),n.on("frame",o),e}function Rr(n){let e=ho.map(a=>{let d=a==="diff"?"Show the diff":`Show the graph ${a} the step`,c=()=>{n.base===n.history.index&&n.compare(null),n.setMode(a)};return n.action({label:d,keys:[a[0]],run:c}),h("button",{onclick:c,"aria-label":d,title:`${d} (${a[0]})`},a)}),t=()=>n.live||n.history.index===n.history.steps.length-1,o="Lay out the result alone",r=()=>t()&&n.compare(n.history.index);n.action({label:o,keys:["t"],run:r});let i=h("button",{onclick:r,"aria-label":o,title:`${o} (t)`},"tidy"),s=h("div.segments",{role:"group"},e,i),l=()=>{let a=n.base===n.history.index;s.hidden=!n.history.index&&n.base===null||!!n.region;for(let[d,c]of e.entries())c.ariaPressed=String(!a&&n.mode===ho[d]);i.ariaPressed=String(a),i.hidden=!t()};return n.on("look",l),n.on("frame",l),l(),s}function Ir(n){let e=h("div.message",{role:"alert",hidden:!0}),t=()=>{e.hidden=!0};return n.on("message",o=>{w(e,h("span",{},o),q("Dismiss",le,t)),e.hidden=!o}),n.on("frame",t),e}var uo=`/* The graph, and what floats over it. */
.explorer {
  & .stage {
    position: relative;
    flex: 1;
    min-width: 0;
    overflow: hidden;
    & > * {
      position: absolute;
    }
    & > canvas {
      width: 100%;
      height: 100%;
      cursor: grab;
      touch-action: none;
    }
    & > .halo {
      opacity: 0;
      pointer-events: none;
    }
    & > :is(.top, .bottom) {
      left: 8px;
      display: grid;
      gap: 4px;
      justify-items: start;
      max-width: calc(100% - 16px);
      pointer-events: none;
      & > * {
        pointer-events: auto;
      }
    }
    & > .top {
      top: 6px;
    }
    & > .bottom {
      bottom: 8px;
    }
  }
  & .crumbs {
    display: flex;
    max-width: 100%;
    border: 1px solid var(--line);
    border-radius: 6px;
    background: var(--paper);
    font-size: 11px;
    & button {
      padding: 1px 5px;
      overflow: hidden;
      border: 0;
      text-overflow: ellipsis;
      white-space: nowrap;
    }
    & button + button::before {
      margin: 0 6px 0 -3px;
      color: var(--muted);
      content: "\u203A";
    }
  }
  & .chips {
    display: flex;
    flex-wrap: wrap;
    gap: 4px;
  }
  & .chip {
    display: flex;
    gap: 4px;
    align-items: center;
    padding: 1px 4px 1px 9px;
    border-color: var(--lit);
    border-radius: 11px;
    background: color-mix(in srgb, var(--lit) 18%, var(--paper));
  }
  & .minimap {
    right: 8px;
    bottom: 8px;
    overflow: hidden;
    border: 1px solid var(--line);
    border-radius: 5px;
    background: var(--paper);
    cursor: pointer;
    touch-action: none;
    & canvas {
      display: block;
    }
    & div {
      position: absolute;
      top: 0;
      min-width: 4px;
      min-height: 4px;
      border: 1px solid var(--accent);
      border-radius: 2px;
      background: color-mix(in srgb, var(--accent) 12%, transparent);
    }
  }
  & .tooltip {
    top: 0;
    max-width: 340px;
    padding: 3px 8px;
    border-radius: 5px;
    background: var(--ink);
    color: var(--paper);
    font-size: 11px;
    overflow-wrap: anywhere;
    pointer-events: none;
  }
  & .message {
    inset: 8px 8px auto;
    display: flex;
    gap: 8px;
    justify-content: space-between;
    max-height: 50%;
    padding: 4px 4px 4px 12px;
    overflow: auto;
    border: 1px solid var(--problem);
    border-left-width: 4px;
    border-radius: 6px;
    background: var(--paper);
    box-shadow: var(--shadow);
    & span {
      align-self: center;
      white-space: pre-wrap;
      overflow-wrap: anywhere;
    }
  }
  & .help {
    position: absolute;
    inset: 12px;
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(270px, 1fr));
    gap: 3px 28px;
    max-width: 920px;
    height: fit-content;
    max-height: calc(100% - 24px);
    padding: 16px 20px;
    margin: auto;
    overflow: auto;
    border: 1px solid var(--line);
    border-radius: 8px;
    background: var(--paper);
    box-shadow: var(--shadow);
    & div {
      display: flex;
      gap: 3px;
      align-items: center;
    }
    & span {
      flex: 1;
    }
  }
  & kbd {
    min-width: 18px;
    padding: 0 4px;
    border: 1px solid var(--line);
    border-radius: 4px;
    background: var(--group);
    font: inherit;
    text-align: center;
  }
  & :is(.results, .legend) {
    padding: 4px 8px 6px;
    border: 1px solid var(--line);
    border-radius: 7px;
    background: var(--paper);
  }
  & .results {
    top: 6px;
    right: 8px;
    width: min(250px, 60%);
    max-height: 66%;
    overflow: auto;
    outline: 0;
    box-shadow: var(--shadow);
    overscroll-behavior: contain;
    & :is(button, summary) {
      width: 100%;
      padding: 1px 4px;
      margin: 0;
      overflow: hidden;
      border: 0;
      color: inherit;
      font: inherit;
      letter-spacing: 0;
      text-align: left;
      text-overflow: ellipsis;
      text-transform: none;
      white-space: nowrap;
    }
    & button {
      display: block;
    }
    & small {
      margin-left: 6px;
    }
    & details > :not(summary) {
      width: calc(100% - 10px);
      margin-left: 10px;
    }
    & [aria-current="true"] {
      background: var(--group);
      color: var(--accent);
    }
  }
  & .legend {
    width: 190px;
    max-height: 280px;
    overflow: auto;
    font-size: 11px;
    & > :is(div, label) {
      display: flex;
      align-items: center;
      justify-content: space-between;
      overflow-wrap: anywhere;
    }
    & .icon {
      width: 20px;
      height: 20px;
    }
    & i {
      flex: 1;
      height: 8px;
    }
    & input {
      flex: none;
      width: 58px;
      padding: 0 4px;
      margin-top: 2px;
    }
  }
}
`;var mo=`.explorer-host {
  width: 100%;
  height: 660px;
  min-height: 260px;
  overflow: hidden;
  resize: vertical;
}

.explorer {
  --line: color-mix(in srgb, var(--border) 55%, var(--paper));
  --shadow: 0 2px 10px #0002;
  position: relative;
  display: flex;
  flex-direction: column;
  box-sizing: border-box;
  height: 100%;
  overflow: hidden;
  border: 1px solid var(--line);
  border-radius: 6px;
  outline: 0;
  background: var(--paper);
  color: var(--ink);
  font-size: 12px;
  line-height: 1.4;
  container-type: inline-size;
  color-scheme: light;

  &[data-theme="dark"] {
    color-scheme: dark;
  }
  &:focus-within {
    border-color: var(--accent);
  }
  & * {
    box-sizing: border-box;
    scrollbar-width: thin;
  }
  & [hidden] {
    /* biome-ignore lint/complexity/noImportantStyles: it must win over every display rule. */
    display: none !important;
  }
  & :focus-visible {
    outline: 2px solid var(--accent);
    outline-offset: -2px;
  }

  /* Controls, also for panels to use. */
  & :is(button, input, select) {
    padding: 2px 8px;
    border: 1px solid var(--line);
    border-radius: 5px;
    background: var(--paper);
    color: inherit;
    font: inherit;
  }
  & :where(button) {
    cursor: pointer;
  }
  & button:where(:hover, [aria-pressed="true"]) {
    background: var(--group);
  }
  & :where(button:disabled, button[aria-disabled="true"]) {
    opacity: 0.35;
    cursor: default;
  }
  & :where(svg) {
    flex: none;
    width: 16px;
    height: 16px;
    fill: none;
    stroke: currentColor;
    stroke-width: 1.3;
    stroke-linecap: round;
    stroke-linejoin: round;
  }
  & .icon {
    display: inline-grid;
    flex: none;
    place-items: center;
    width: 26px;
    height: 26px;
    padding: 0;
    border: 0;
  }
  & .link {
    padding: 0;
    margin-right: 8px;
    border: 0;
    border-radius: 2px;
    background: none;
    color: var(--accent);
    text-align: left;
    overflow-wrap: anywhere;
    &:hover {
      text-decoration: underline;
    }
  }
  & .buttons {
    display: flex;
    flex-wrap: wrap;
    gap: 4px;
    margin: 6px 0;
  }
  & .segments {
    display: flex;
    width: max-content;
    padding: 2px;
    border: 1px solid var(--line);
    border-radius: 7px;
    background: var(--paper);
    & button {
      border: 0;
    }
    & [aria-pressed="true"] {
      background: var(--accent);
      color: var(--paper);
    }
  }
  & .tag {
    padding: 0 6px;
    border: 1px solid;
    border-radius: 8px;
    font-size: 10px;
    white-space: nowrap;
  }
  & :where(small, dt, .muted) {
    color: var(--muted);
    font-weight: 400;
  }
  & :where(small) {
    font-size: 11px;
  }
  & .added {
    color: var(--added);
  }
  & .removed {
    color: var(--removed);
  }
  & .changed {
    color: var(--changed);
  }
  & .refined {
    color: var(--refined);
  }
  & :where(del, ins) {
    margin-right: 6px;
  }
  & del {
    color: var(--muted);
  }
  & ins {
    color: var(--refined);
    text-decoration: none;
  }
  & p.problem {
    padding: 4px 8px;
    border-left: 3px solid var(--problem);
    background: color-mix(in srgb, var(--problem) 9%, var(--paper));
  }
  & :is(code, dd) {
    padding: 0;
    background: none;
    color: inherit;
    font: inherit;
    font-variant-numeric: tabular-nums;
  }
  & :where(h3) {
    display: flex;
    flex-wrap: wrap;
    gap: 0 6px;
    align-items: baseline;
    margin: 2px 0;
    font-size: 14px;
    font-weight: 600;
  }
  & :where(h4, summary) {
    margin: 12px 0 3px;
    color: var(--muted);
    font-size: 10px;
    font-weight: 600;
    letter-spacing: 0.05em;
    text-transform: uppercase;
  }
  & :where(summary) {
    cursor: pointer;
  }
  & :where(p) {
    margin: 4px 0;
  }
  /* JupyterLab floats these in outputs, so they need more weight than :where gives. */
  & :is(dt, dd) {
    float: none;
    width: auto;
    padding: 0;
    margin: 0;
    font-weight: 400;
  }
  & dl {
    padding: 0;
    display: grid;
    grid-template-columns: fit-content(55%) minmax(0, 1fr);
    gap: 2px 10px;
    margin: 4px 0;
  }
}
`;function go(n,e){let t=new ze(e),o=new ResizeObserver(([{contentRect:y}])=>y.width&&t.emit("width",y.width));o.observe(t.root);let r=new Ze(t),i=Zt(t),s=Jt(t,r),[[l,a],[d,c]]=["left","right"].map(y=>eo(t,y,nt.filter(k=>k.side===y))),[p,u]=tn(t,r),[m,f]=Qn(t),g=po(t,r,u);g.append(f);let b=[m,p,Xt(t,r),...s,t.live&&Qt(t,r)];for(let y of nt)y.setup?.(t);let[x,v]=Yt(t);return t.root.append(h("style",{},[mo,Nt,uo,...nt.map(y=>y.css??"")].join("")),h("header",{},a,i,b,v,c),h("div.middle",{},l,g,d,x)),Ht(t),n.classList.add("explorer-host"),n.append(t.root),t.connect(),()=>{o.disconnect(),t.emit("close")}}var fo=document.getElementById("explorer-recording");if(fo){let n=document.body.appendChild(h("div",{style:"height: 100vh; resize: none"}));ot.unpack(fo.textContent??"").then(e=>{go(n,e),n.querySelector(".explorer")?.focus()})}var Pl={render:({model:n,el:e})=>go(e,new rt(n))};export{Pl as default};
